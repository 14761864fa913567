"""A first run where something is missing or forbidden. What it advises must be what helps there."""

import json
import os
import re
import shlex
import subprocess
import sys

import pytest

from faultbox.node import torch_releases
from faultbox.plumbing import installing
from faultbox.runtimes.namespaces import refusals
from tests.conftest import COMMAND, ROOT, Outcome
from tests.helpers import after_ranks

NO_DOCKER = os.environ | {"DOCKER_HOST": "unix:///absent"}


@pytest.fixture
def faultbox_after(tmp_path, jobs):
    """Run the command with no rights, in namespaces of its own that a shell line has first changed."""

    def run(change, *arguments, **variables):
        command = shlex.join([*COMMAND, *map(str, arguments)])
        line = f"{change} && exec setpriv --bounding-set=-all --inh-caps=-all {command}"
        options = {"cwd": tmp_path, "env": NO_DOCKER | variables, "capture_output": True, "text": True}
        done = subprocess.run(["unshare", "--map-root-user", "--mount", "sh", "-c", line], **options)
        if done.stderr.startswith("unshare:") and not os.environ.get("CI"):
            pytest.skip(done.stderr)
        return Outcome(done.returncode, done.stdout, done.stderr)

    return run


@pytest.fixture
def torch_of(tmp_path):
    """Variables under which faultbox's own Python seems to have that release of torch."""

    def variables(version):
        (tmp_path / "site/torch").mkdir(parents=True)
        (tmp_path / "site/torch/__init__.py").touch()
        (tmp_path / "site/torch/version.py").write_text(f"__version__, cuda = {version!r}, None")
        job = {"job": {"ranks_per_node": 1, "command": after_ranks()}, "expect": []}
        (tmp_path / "job.yaml").write_text(json.dumps(job))
        return NO_DOCKER | {"PYTHONPATH": str(tmp_path / "site")}

    return variables


def test_where_namespaces_are_refused_a_skip_says_how_to_allow_them(faultbox_after):
    refuse = "echo 0 >/proc/sys/user/max_user_namespaces"
    outcome = faultbox_after(refuse, "run", ROOT / "scenarios/mismatched-nic.yaml", "--format=json")
    (problem,) = outcome.results["mismatched-nic"]["problems"]
    assert "sysctl user.max_user_namespaces=15000" in problem
    assert "--runtime" not in problem
    assert "--runtime namespaces" not in faultbox_after(refuse, "doctor").out


@pytest.mark.job
def test_where_they_work_a_skip_names_only_that_runtime(faultbox):
    arguments = ROOT / "scenarios/mismatched-nic.yaml", "--runtime=process", "--format=json"
    (problem,) = faultbox("run", *arguments, env=NO_DOCKER).results["mismatched-nic"]["problems"]
    assert problem.endswith("use --runtime namespaces")


@pytest.mark.parametrize(
    ("files", "advice"),
    [
        ({"proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1\n"}, "apparmor_restrict_unprivileged_userns=0"),
        ({"proc/sys/kernel/unprivileged_userns_clone": "0\n"}, "unprivileged_userns_clone=1"),
        ({".dockerenv": ""}, "seccomp=unconfined"),
        ({"proc/sys/kernel/apparmor_restrict_unprivileged_userns": "0\n"}, "chroot"),
    ],
)
def test_only_the_setting_that_forbids_namespaces_is_named(tmp_path, files, advice):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    remedy = refusals.remedy(tmp_path)
    assert advice in remedy
    assert ("sysctl" in remedy) == ("userns" in advice)


def test_simulate_trains_with_dockers_small_shared_memory(faultbox_after, built_nccl):
    shrink = "mount -t tmpfs -o size=64m shm /dev/shm"
    job = (
        "--",
        "torchrun",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
        ROOT / "examples/plain-ddp/train.py",
    )
    outcome = faultbox_after(shrink, "simulate", "--gpus=2", *job)
    assert (outcome.code, "loss" in outcome.out, "/dev/shm has 64 MiB free" in outcome.err) == (0, True, True), (
        outcome.err
    )
    insisted = faultbox_after(shrink, "simulate", "--gpus=2", "--collectives=nccl", *job)
    assert (insisted.code, "--shm-size" in insisted.err) == (2, True)


def test_a_cache_in_which_nothing_can_run_is_named(faultbox_after, tmp_path):
    mount, cache = "mkdir -p cache && mount -t tmpfs -o noexec cache cache", str(tmp_path / "cache")
    outcome = faultbox_after(mount, "simulate", "--", "true", XDG_CACHE_HOME=cache)
    assert (outcome.code, "mounted noexec" in outcome.err) == (2, True)
    assert re.search("no +simulated GPUs .*mounted noexec", faultbox_after(mount, "doctor", XDG_CACHE_HOME=cache).out)


def test_a_read_only_folder_suggests_another(faultbox_after):
    mount = "mkdir frozen && mount -t tmpfs -o ro frozen frozen && cd frozen"
    outcome = faultbox_after(mount, "run", ROOT / "scenarios/healthy.yaml", "--backend=gloo")
    assert (outcome.code, "--out" in outcome.err) == (2, True), outcome.err


@pytest.mark.parametrize(("program", "advice"), [("apt-get", "apt-get install g++"), ("dnf", "dnf install gcc-c++")])
def test_packages_are_named_as_this_system_knows_them(tmp_path, monkeypatch, program, advice):
    (tmp_path / program).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert f"{advice}`" in installing.system_packages("g++")


def test_installing_faultbox_asks_for_no_release_of_torch_or_numpy():
    asked = re.findall(r'^ +"((?:torch|numpy)[^;"]*)', (ROOT / "pyproject.toml").read_text(), re.MULTILINE)
    assert asked == ["numpy", "torch"]


@pytest.mark.job
def test_an_old_torch_is_refused_unless_it_is_named(faultbox, torch_of):
    old = torch_of("2.7.1+cu126")
    refused = faultbox("run", "job.yaml", env=old)
    assert (refused.code, refused.out, "jobs need torch 2.8 or later" in refused.err) == (2, "", True)
    assert faultbox("doctor", env=old).code == 1
    result = faultbox("run", "job.yaml", "--python", sys.executable, "--format=json", env=old).results["job"]
    assert (result["verdict"], "older than 2.8" in result["notes"][0]) == ("pass", True)


@pytest.mark.job
def test_a_torch_newer_than_any_tested_is_tried_and_the_result_says_so(faultbox, torch_of):
    outcome = faultbox("run", "job.yaml", env=torch_of("3.0.0a0+git1234567"))
    assert (outcome.code, "torch 3.0.0a0+git1234567 is newer than" in outcome.out) == (0, True), outcome


@pytest.mark.parametrize("version", ["2.8.0", "2.10.0+cu128", "2.16.0.dev20261101", "2.16.3a0+5228986c39.nv26.12"])
def test_a_tested_release_needs_no_note(version):
    assert torch_releases.caution(version) is None
