"""A job sees the files beside its scenario, and cannot change them."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from faultbox.node import workspace
from tests.conftest import COMMAND
from tests.helpers import not_passed

LARGE = 3 << 30
JOINS = "import torch\ntorch.distributed.init_process_group('gloo')"
VANDAL = """
import os, pathlib, shutil, torch
assert os.path.getsize("data/large.bin") == 3 << 30 and open("data/large.bin", "rb").read(4) == b"mine"
assert [open(name).read() for name in ("checkpoints/last.pt", "elsewhere/kept.txt", "latest/last.pt")] == ["mine"] * 3
torch.save({}, "checkpoints/last.pt")
torch.save({}, pathlib.Path("checkpoints/new.pt").resolve())
assert torch.load("latest/last.pt") == {}
open("metrics.csv", "a").write("toy")
os.chmod("metrics.csv", 0)
open("elsewhere/kept.txt", "w").close()
open("linked.txt", "w").close()
os.rename("checkpoints", "old")
shutil.rmtree("old")
try:
    open(os.path.realpath("data/large.bin"), "w").close()
except OSError as error:
    print(error.strerror)
os.remove("data/large.bin")
"""


def state(folder):
    files = (path for path in folder.rglob("*") if "out" not in path.parts)
    return {path: (path.lstat().st_mode, path.lstat().st_size, path.lstat().st_mtime_ns) for path in files}


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "mine/a project: one, two"
    for name in ("checkpoints/last.pt", "metrics.csv", "data/large.bin", "../other/kept.txt", "../other/linked.txt"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")
    os.truncate(folder / "data/large.bin", LARGE)
    (folder / "elsewhere").symlink_to("../other")
    (folder / "linked.txt").symlink_to(folder.parent / "other/linked.txt")
    (folder / "latest").symlink_to(folder / "checkpoints")
    (folder / "job.py").write_text(VANDAL)
    (folder / "job.yaml").write_text("job: {script: job.py, nodes: 2, ranks_per_node: 1}\nexpect: []")
    return folder


@pytest.mark.parametrize("runtime", ["namespaces", "process"])
@pytest.mark.job
def test_no_write_rename_or_deletion_reaches_the_originals(faultbox, project, runtime):
    before = state(project.parent)
    assert not_passed(faultbox("run", project / "job.yaml", f"--runtime={runtime}", "--format=json")) == {}
    assert state(project.parent) == before


BESIDE_ITSELF = """
import os, pathlib, sys
here = pathlib.Path(__file__).resolve().parent
assert (here / sys.argv[1]).samefile(".") and os.path.dirname(os.path.abspath(__file__)) == str(here)
import sibling
for folder in (here, pathlib.Path(sibling.__file__).parent):
    assert (folder / "last.pt").exists()
    (folder / "last.pt").write_text("toy")
    (folder / "new.pt").write_text("toy")
"""
CLIMBS = """
sys.path.insert(0, str(here.parent))
import library
assert (here / "../data/kept.txt").read_text() == (here.parents[1] / "notes.txt").read_text() == "mine"
for name in ("../data/kept.txt", "../../notes.txt", "../library.py", "../new.txt"):
    (here / name).write_text("toy")
"""


def scripts_in_every_place(top, source):
    """A script beside its scenario, above it, below it, and in a folder beside the scenario's."""
    places = {"beside": ("a", "a"), "above": ("b/s", "b"), "below": ("c", "c/src"), "apart": ("d/s", "d/src")}
    for name, (scenario, script) in places.items():
        scenario, script = top / name / "project" / scenario, top / name / "project" / script
        for folder in (scenario, script):
            folder.mkdir(parents=True, exist_ok=True)
        for file, text in {"job.py": source, "sibling.py": "", "last.pt": "mine", "../library.py": ""}.items():
            (script / file).write_text(text)
        (script / "../../notes.txt").write_text("mine")
        (top / name / "data").mkdir()
        (top / name / "data/kept.txt").write_text("mine")
        (script / "../data").symlink_to(top / name / "data")
        job = {"script": os.path.relpath(script / "job.py", scenario), "args": [os.path.relpath(scenario, script)]}
        (scenario / "job.yaml").write_text(json.dumps({"job": job | {"ranks_per_node": 1}, "expect": []}))
    return top


@pytest.mark.parametrize("runtime", ["namespaces", "process"])
@pytest.mark.job
def test_a_path_made_from_the_scripts_own_leads_into_the_working_folder(faultbox, tmp_path, runtime):
    before = state(mine := scripts_in_every_place(tmp_path / "mine", JOINS + BESIDE_ITSELF + CLIMBS))
    outcome = faultbox("run", mine, f"--runtime={runtime}", "--backend=gloo", "--format=json")
    assert (not_passed(outcome), len(outcome.results)) == ({}, 4)
    assert state(mine) == before


def without_mounts(*arguments, cwd):
    script = 'echo 0 >/proc/sys/user/max_mnt_namespaces && exec "$@"'
    command = ["unshare", "-Ur", "sh", "-c", script, "sh", *COMMAND, "run", *arguments, "--runtime=process"]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give up the right to mount")
@pytest.mark.job
def test_it_does_so_too_where_nothing_can_be_mounted(tmp_path):
    before = state(mine := scripts_in_every_place(tmp_path / "mine", JOINS + BESIDE_ITSELF))
    done = without_mounts(mine, "--backend=gloo", "--strict", cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    assert state(mine) == before


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give up the right to mount")
@pytest.mark.job
def test_where_nothing_can_be_mounted_a_file_too_large_to_copy_is_a_skip(project, tmp_path):
    before = state(project.parent)
    done = without_mounts(project, cwd=tmp_path)
    assert "large.bin can be neither copied nor shielded" in done.stdout
    assert state(project.parent) == before


class ViewsOfACopy:
    def __init__(self, home):
        self.home = home

    def of(self, original):
        return str(shutil.copytree(original, self.home / Path(original).name))

    def lie_in(self, original):
        return True


def test_a_folder_of_very_many_files_is_linked_whole_but_never_the_scripts(tmp_path, monkeypatch):
    monkeypatch.setattr(workspace, "_ENTRIES", 5)
    monkeypatch.setattr(workspace, "_BYTES_BESIDE_AN_OVERLAY", 0)
    project = tmp_path / "project"
    for name in (f"{folder}/{number}.py" for folder in ("images", "src", "src/tools") for number in range(9)):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text("pass")
    (tmp_path / "work").mkdir()
    originals = {str(folder): str(folder) for folder in (project, project / "src/tools")}
    workspace.furnish(str(tmp_path / "work"), originals, ViewsOfACopy(tmp_path / "view"))
    shown = Path(workspace.place_of(str(tmp_path / "work"), str(project)))
    assert (shown / "images").readlink() == tmp_path / "view/project/images"
    assert (shown / "src/tools/8.py").resolve(strict=True) == shown / "src/tools/8.py"
    assert (shown / "src/8.py").read_text() == "pass"


class NoViews:
    def of(self, original):
        return None


def test_folders_that_were_sent_to_a_node_lie_to_each_other_as_they_did(tmp_path):
    """As under Slurm and Kubernetes, where each arrives by itself under a name of its own."""
    for name in ("one/job.yaml", "two/train.py", "two/scenarios/job.yaml"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (work := tmp_path / "work").mkdir()
    sent = {"/home/me/project/scenarios": str(tmp_path / "one"), "/home/me/project": str(tmp_path / "two")}
    workspace.furnish(str(work), sent, NoViews())
    shown = sorted(str(path.relative_to(work)) for path in work.rglob("*.*") if not path.is_symlink())
    assert shown == ["home/me/project/scenarios/job.yaml", "home/me/project/train.py"]
