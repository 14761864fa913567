"""`faultbox build --nccl` when things go wrong. Whatever happens, the cache holds a checked library or none."""

import os
import shutil
import signal
import subprocess

import msgspec
import pytest

from faultbox.gpu import nccl
from faultbox.gpu.building import CPP
from faultbox.gpu.nccl import compiler
from faultbox.plumbing.errors import InputError
from tests.conftest import COMMAND
from tests.gpu.nccl_archives import archive, left_in
from tests.helpers import eventually, processes_started_with

ENDLESS = "$(shell touch $(STARTED); sleep 600)"


def cut_short(folder):
    whole = archive(folder)
    whole.write_bytes(whole.read_bytes()[:100])
    return whole


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda folder: folder / "absent.tar.gz", "absent.tar.gz: No such file or directory"),
        (lambda folder: folder, "Is a directory"),
        (cut_short, "cannot be unpacked"),
        (lambda folder: archive(folder, minor="unknown"), "this is not NCCL's source"),
        (lambda folder: archive(folder, minor=22), "NCCL 2.22.1 is too old"),
        (archive, "a rule is missing"),
    ],
)
def test_a_bad_archive_gets_one_line_and_leaves_nothing(faultbox, cache, tmp_path, make, reason):
    outcome = faultbox("build", "--nccl", "--from", make(tmp_path))
    (line,) = outcome.err.splitlines()
    assert (outcome.code, line.startswith("faultbox: NCCL was not built: "), reason in line) == (2, True, True), line
    assert left_in(cache) == []


def test_without_a_compiler_nothing_is_downloaded_and_doctor_gives_the_remedy(faultbox, cache, monkeypatch):
    monkeypatch.setenv("CXX", "absent++")
    outcome = faultbox("build", "--nccl")
    assert (outcome.code, outcome.out) == (2, "")
    assert "CXX names 'absent++', which is not here" in outcome.err
    assert "then run `faultbox build --nccl`" in " ".join(faultbox("doctor").out.split())


def test_nccl_gets_the_compiler_of_the_other_parts_and_no_warning_is_an_error(faultbox, cache, tmp_path, monkeypatch):
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setenv("WERROR", "1")
    outcome = faultbox("build", "--nccl", "--from", archive(tmp_path, makefile="$(error got [$(CXX)] [$(WERROR)])"))
    assert f"got [{CPP.compiler()[0]}] []" in outcome.err


def test_a_library_that_gives_wrong_values_is_not_kept(interpreter, cache, tmp_path, monkeypatch):
    def compile_one_that_adds_nothing(source, *_):
        library = source.parent / compiler.LIBRARY
        code = b"int ncclAllReduce(void) { return 0; }"
        subprocess.run(["cc", "-shared", "-x", "c", "-", "-o", library], input=code, check=True)
        return library

    monkeypatch.setattr(compiler, "compile_library", compile_one_that_adds_nothing)
    with pytest.raises(InputError, match=r"failed its check of values .*all_reduce gave wrong values"):
        nccl.build(interpreter, str(archive(tmp_path)), lambda *_: None)
    assert left_in(cache) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_second_build_waits_and_takes_over_from_one_that_is_interrupted(cache, tmp_path, number):
    def start(name):
        command = [*COMMAND, "build", "--nccl", "--from", source]
        variables = os.environ | {"STARTED": str(tmp_path / name)}
        return subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    source = archive(tmp_path, makefile=ENDLESS)
    with start("first") as first:
        eventually((tmp_path / "first").exists)
        with start("second") as second:
            assert second.stdout.readline() == "Waiting for another build\n"
            first.send_signal(number)
            eventually((tmp_path / "second").exists)
            second.send_signal(number)
            assert "Traceback" not in first.stdout.read() + second.stdout.read()
    assert first.returncode == second.returncode == 128 + number
    assert left_in(cache) == []
    eventually(lambda: not processes_started_with("STARTED", str(tmp_path)))


def test_a_build_that_is_there_is_not_made_again(faultbox, built_nccl, monkeypatch):
    monkeypatch.setenv("CXX", "absent++")
    outcome = faultbox("build", "--nccl")
    assert outcome.out == f"NCCL {built_nccl.version} for simulated GPUs is in {built_nccl.library.parent}\n"


def test_another_torch_of_the_same_cuda_only_checks_the_build(built_nccl, interpreter, cache, monkeypatch):
    shutil.copytree(built_nccl.library.parent, cache / built_nccl.library.parent.name)
    monkeypatch.setenv("CXX", "absent++")
    upgraded, steps = msgspec.structs.replace(interpreter, torch="2.99.0"), []
    assert nccl.find(upgraded) is None
    assert nccl.build(upgraded, None, steps.append) == nccl.find(upgraded)
    assert steps == ["Checking its values"]
