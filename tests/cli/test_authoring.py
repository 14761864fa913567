"""`new`, `init`, `faults` and `schema`, a fault from another package, and the docs."""

import os
import re
import runpy
import subprocess
import sys
from functools import cache

import jsonschema
import pytest
import yaml

from faultbox.faults import fault_types
from faultbox.scenario import load_scenarios, load_suite
from faultbox.scenario.reference import starter
from tests.conftest import ROOT
from tests.helpers import not_passed


@cache
def loaded_once(folder):
    return load_suite([folder])


@pytest.mark.parametrize("fault", fault_types())
def test_the_starter_uses_that_fault_alone(tmp_path, monkeypatch, fault):
    monkeypatch.setattr("faultbox.scenario.reference.load_suite", lambda folders: loaded_once(*folders))
    (tmp_path / "new.yaml").write_text(starter(fault))
    used = {one.type() for scenario in load_scenarios(tmp_path / "new.yaml") for one in scenario.faults}
    assert used == ({fault, "kill-rank"} if fault == "corrupt-checkpoint" else {fault})  # Only a restart reads it.


def test_new_and_init_overwrite_nothing(faultbox, tmp_path):
    (tmp_path / "scenarios").mkdir()
    for file in ("kill-rank.yaml", "scenarios/healthy.yaml"):
        (tmp_path / file).write_text("mine")
    assert (faultbox("new", "kill-rank").code, faultbox("init").code) == (2, 0)
    assert (tmp_path / "kill-rank.yaml").read_text() == (tmp_path / "scenarios/healthy.yaml").read_text() == "mine"
    assert (tmp_path / "scenarios/nccl/duplicate-gpu.yaml").exists()


def test_the_schema_takes_every_scenario_and_refuses_typos(faultbox):
    validator = jsonschema.Draft202012Validator(faultbox("schema").json)
    for file in [*ROOT.glob("scenarios/**/*.yaml"), *ROOT.glob("tests/scenarios/s*/s*.yaml")]:
        validator.validate(yaml.safe_load(file.read_text()))
    for wrong in ({"job": {"nodse": 2}}, {"faults": [{"type": "kill-rank", "step": 1}]}, {"job": {"nodes": "two"}}):
        assert not validator.is_valid({"expect": [], **wrong})


@pytest.mark.job
def test_another_package_adds_a_fault(faultbox, tmp_path):
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", tmp_path / "site"]
    subprocess.run([*install, ROOT / "examples/fault-plugin"], check=True)
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    (listed,) = faultbox("faults", "abort-rank", "--format=json", env=environment).json["faults"]
    assert [key["name"] for key in listed["keys"]] == ["rank"]
    faultbox("new", "abort-rank", env=environment)
    outcome = faultbox("run", "abort-rank.yaml", "--runtime=process", "--format=json", "--out=out", env=environment)
    assert not_passed(outcome) == {}
    assert faultbox("replay", "out").code == 0  # Its bundle outlives the plugin.
    drawn = faultbox("explore", "abort-rank.yaml", "--only=abort-rank", "--runs=1", "--format=json", env=environment)
    assert (list(drawn.results), not_passed(drawn)) == (["0001-abort-rank"], {})


def test_the_reference_pages_are_current():
    for name, page in runpy.run_path(ROOT / "docs/generate.py")["PAGES"].items():
        assert (ROOT / "docs" / name).read_text() == page(), "run `make docs`"


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
