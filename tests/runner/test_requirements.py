"""`job.requirements`, with the real pip."""

import os
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.helpers import after_ranks, not_passed

REPORTS = ROOT / "examples/reports"


@pytest.fixture
def offline(tmp_path):
    """An index that is a folder, with two releases of `layers`. The second lacks a name."""
    (index := tmp_path / "index").mkdir()
    for version, source in ("1.0", "Rotary = 1"), ("2.0", ""):
        with zipfile.ZipFile(index / f"layers-{version}-py3-none-any.whl", "w") as wheel:
            record = f"layers-{version}.dist-info"
            wheel.writestr("layers.py", source)
            wheel.writestr(f"{record}/METADATA", f"Metadata-Version: 2.1\nName: layers\nVersion: {version}\n")
            wheel.writestr(f"{record}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{record}/RECORD", "")
    return os.environ | {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(index), "XDG_CACHE_HOME": str(tmp_path / "cache")}


def test_a_matrix_shows_in_which_release_a_failure_appears(run, offline):
    job = {
        "backend": "gloo",
        "command": after_ranks("python -c 'from layers import Rotary'"),
        "requirements": ["layers==${release}"],
    }
    scenarios = {"import": {"matrix": {"release": ["1.0", "2.0", "3.0"]}, "job": job, "expect": []}}
    outcome = run(scenarios, env=offline)
    old, new, absent = outcome.results.values()
    assert [one["verdict"] for one in (old, new, absent)] == ["pass", "fail", "error"]
    assert new["findings"][0]["facts"]["symbol"] == "Rotary"
    assert "No matching distribution found for layers==3.0" in absent["problems"][0]
    assert outcome.err.count("Installing") == 3

    assert "Installing" not in run(scenarios, "-k", "1.0", env=offline).err


def importing_rotary(*requirements):
    job = {
        "backend": "gloo",
        "command": after_ranks("python -c 'from layers import Rotary'"),
        "requirements": requirements,
    }
    return {"import": {"job": job, "expect": []}}


def test_a_list_of_requirements_is_found_beside_the_scenario_and_read_again_when_it_changes(run, offline, tmp_path):
    (folder := tmp_path / "scenarios/my lists").mkdir(parents=True)
    (folder.parent / "requirements.txt").write_text("-r 'my lists/base.txt'\n")
    (folder / "base.txt").write_text("layers\n-c pins.txt  # Of the whole team\n")
    for release, verdict in ("1.0", "pass"), ("2.0", "fail"):
        (folder / "pins.txt").write_text(f"layers=={release}\n")
        result = run(importing_rotary("-r requirements.txt"), env=offline).results["import"]
        assert result["verdict"] == verdict, result["problems"]


def test_an_environment_of_uvs_is_added_to_by_uv_which_fetches_nothing_that_it_has(run, offline, tmp_path):
    uv = Path(sys.executable).with_name("uv")
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, tmp_path / "own"], check=True)
    (packages,) = tmp_path.glob("own/lib/*/site-packages")
    for entry in Path(sysconfig.get_path("purelib")).glob("*"):
        if not entry.name.startswith("pip"):
            (packages / entry.name).symlink_to(entry)
    (tmp_path / "uv.toml").write_text(f"no-index = true\nfind-links = [{offline.pop('PIP_FIND_LINKS')!r}]")
    variables = offline | {"UV_CONFIG_FILE": str(tmp_path / "uv.toml"), "PATH": f"{uv.parent}:{os.environ['PATH']}"}
    outcome = run(importing_rotary("layers==1.0", "jinja2"), "--python", tmp_path / "own/bin/python", env=variables)
    assert not_passed(outcome) == {}
    assert [one.name for one in tmp_path.glob("cache/faultbox/environments/*/lib/*/*/*-info")] == [
        "layers-1.0.dist-info"
    ]


def test_a_torch_that_has_no_wheel_for_this_python_names_those_that_it_has(run, offline):
    (problem,) = run(importing_rotary("torch==1.9.1"), env=offline).results["import"]["problems"]
    assert problem.endswith(f"has no wheel for Python 3.{sys.version_info.minor}; give Python 3.8 or 3.9 to --python")


@pytest.mark.slow
def test_bmtrain_itself_meets_a_taken_port(faultbox, built_nccl):
    outcome = faultbox("run", REPORTS, "-k", "bmtrain", "--runtime=namespaces", "--format=json")
    assert (not_passed(outcome), len(outcome.results)) == ({}, 2)


@pytest.mark.slow
def test_colossalai_itself_lacks_the_name(faultbox):
    if not (python := os.environ.get("OLD_PYTHON")):
        pytest.skip("set OLD_PYTHON to a Python from 3.8 to 3.10")
    outcome = faultbox("run", REPORTS / "colossalai.yaml", "--python", python, "--runtime=namespaces", "--format=json")
    assert not_passed(outcome) == {}
    assert outcome.results["colossalai"]["versions"]["torch"].startswith("1.13.1")
