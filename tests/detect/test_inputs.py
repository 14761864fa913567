"""What `diagnose` is given, good and bad."""

import gzip
import io
import os
import random
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from faultbox import detect
from faultbox.plumbing import compressed, unpack
from faultbox.plumbing.errors import InputError
from tests.conftest import ROOT
from tests.detect.logs.samples import OUT_OF_MEMORY, STEPS, traceback

LOG = traceback(OUT_OF_MEMORY, 2).encode()
BAD_FILES = {
    "empty.log": (b"", "the file is empty"),
    "core.log": (random.Random(0).randbytes(4096), "not text"),
    "zeros.log": (bytes(4096), "the file is empty"),
    "plain.log.xz": (LOG, "it is damaged"),
    "junk.zip": (LOG, "cannot be unpacked"),
    "plain.log.gz": (LOG, "Not a gzipped file"),
    "junk.tar.gz": (gzip.compress(b"junk" * 500), "cannot be unpacked"),
}


def pack(path, members):
    with tarfile.open(path, "w:gz") as tar:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, Path):
                info.type, info.linkname, content = tarfile.SYMTYPE, str(content), b""
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
    return path


def test_a_gzip_file(tmp_path):
    (tmp_path / "job.log.gz").write_bytes(gzip.compress(LOG))
    assert detect.diagnose([tmp_path / "job.log.gz"]).causes[0].ranks == [2]


def test_an_archive_is_cited_by_its_members(tmp_path):
    [cause] = detect.diagnose([pack(tmp_path / "job.tar.gz", {"job/node0/out.log": LOG})]).causes
    assert cause.evidence[0].file == "node0/out.log"


def test_source_files_beside_the_logs_are_not_read(tmp_path):
    (tmp_path / "test_retry.py").write_bytes(LOG)
    (tmp_path / "job.out").write_text(STEPS)
    assert detect.diagnose([tmp_path]).findings == []


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_named_with_the_cause(tmp_path, name):
    content, cause = BAD_FILES[name]
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        detect.diagnose([tmp_path / name])


def test_a_missing_file_and_an_empty_folder(tmp_path):
    with pytest.raises(InputError, match="absent: no such file"):
        detect.diagnose([tmp_path / "absent"])
    with pytest.raises(InputError, match="holds no logs"):
        detect.diagnose([tmp_path])


def test_bad_files_in_a_folder_hide_nothing(tmp_path, monkeypatch):
    for name, content in {"a.log": BAD_FILES["core.log"][0], "b.log": LOG, "node.json": b"{", "z.log": LOG}.items():
        (tmp_path / name).write_bytes(content)
    real_open = Path.open

    def open_all_but_one(path, *args, **kwargs):  # Permissions would not stop root.
        if path.name == "z.log":
            raise PermissionError(13, "Permission denied")
        return real_open(path, *args, **kwargs)

    monkeypatch.setattr(Path, "open", open_all_but_one)
    diagnosis = detect.diagnose([tmp_path])
    assert diagnosis.causes[0].kind == "gpu-out-of-memory"
    assert sorted(problem.split(":")[0] for problem in diagnosis.problems) == ["a.log", "node.json", "z.log"]
    assert "z.log: Permission denied" in diagnosis.problems


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe_in_a_folder_does_not_block(tmp_path):
    os.mkfifo(tmp_path / "dump_0.pipe")
    (tmp_path / "job.log").write_bytes(LOG)
    assert detect.diagnose([tmp_path]).status == "diagnosed"


def test_bombs_are_refused_by_their_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(compressed, "ALWAYS_ALLOWED", 1 << 20)
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(b"a" * (8 << 20)))
    for bomb in (tmp_path / "bomb.gz", pack(tmp_path / "bomb.tgz", {"a.log": b"a" * (8 << 20)})):
        with pytest.raises(InputError, match="limit of 500 times its size"):
            detect.diagnose([bomb])


def test_an_archive_of_too_many_files(tmp_path, monkeypatch):
    monkeypatch.setattr(unpack, "MAX_MEMBERS", 3)
    with pytest.raises(InputError, match="limit of 3 files"):
        detect.diagnose([pack(tmp_path / "many.tgz", {f"{n}.log": LOG for n in range(4)})])


@pytest.mark.parametrize("name", ["../out.log", "..\\out.log", "{here}/out.log"])
def test_an_archive_cannot_write_outside_its_folder(tmp_path, name):
    (tmp_path / "into").mkdir()
    with pytest.raises(InputError, match="outside"):
        unpack.unpack(pack(tmp_path / "job.tgz", {name.format(here=tmp_path): LOG}), tmp_path / "into")
    assert not (tmp_path / "out.log").exists()


def test_links_in_an_archive_are_not_followed(tmp_path):
    (tmp_path / "private.log").write_bytes(LOG)
    packed = pack(tmp_path / "job.tgz", {"link.log": tmp_path / "private.log", "job.log": STEPS.encode()})
    assert detect.diagnose([packed]).findings == []


def test_the_command_and_its_exit_codes(faultbox):
    found = faultbox("diagnose", "-", "--format", "json", input=LOG.decode())
    assert (found.code, found.json["findings"][0]["evidence"][0]["file"]) == (1, "<stdin>")
    assert faultbox("diagnose", "-", input=STEPS).code == 0
    assert faultbox("diagnose", "absent.log") == (2, "", "faultbox: absent.log: no such file or folder\n")


def test_hostile_text_stays_text_in_the_terminal(faultbox, tmp_path):
    (tmp_path / "job.log").write_text(
        traceback("ValueError: [bold]\x1b]0;title\x07\x1bc\x9b2J\u202e[/red]", 1), "utf-8"
    )
    out = faultbox("diagnose", "job.log").out
    assert out.startswith("cause: user-exception on rank 1")
    assert "job.log:4: [rank1]: ValueError: [bold]" in out
    assert out.replace("\n", "").isprintable()


def test_it_needs_neither_torch_nor_linux(tmp_path):
    (tmp_path / "job.log").write_bytes(STEPS.encode() * 9000 + LOG)
    (tmp_path / "node.json").write_text('{"host": "gpu1"}')
    script = (
        "import sys; sys.modules.update(dict.fromkeys('torch docker fcntl resource termios pty'.split()));"
        "from faultbox.cli import main; main()"
    )
    done = subprocess.run([sys.executable, "-c", script, "diagnose", tmp_path], capture_output=True, text=True)
    assert done.stdout.startswith("cause: gpu-out-of-memory on rank 2"), done.stderr


def test_the_bundles_of_several_jobs_are_not_taken_for_one(faultbox):
    outcome = faultbox("diagnose", ROOT / "tests/fixtures/bundles/process")
    assert (outcome.code, "bundles of several jobs" in outcome.err) == (2, True)


@pytest.mark.parametrize(("command", "option"), [("diagnose", "--html"), ("replay", "--junit")])
def test_a_report_replaces_an_earlier_one_and_never_a_log(faultbox, tmp_path, command, option):
    bundle = ROOT / "tests/fixtures/bundles/healthy"
    assert [faultbox(command, bundle, option, "report").code for _ in range(2)] == [0, 0]
    (tmp_path / "job.log").write_bytes(LOG)
    outcome = faultbox(command, bundle, option, "job.log")
    assert (outcome.code, "did not write this" in outcome.err) == (2, True)
    assert (tmp_path / "job.log").read_bytes() == LOG
