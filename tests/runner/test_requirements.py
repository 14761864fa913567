"""`job.requirements`, with the real pip."""

import os
import zipfile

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
