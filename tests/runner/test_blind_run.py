"""Nothing that plans, starts, follows or stops a job may read what the scenario expects."""

import contextlib
import threading

import pytest

from faultbox.bundle.store import Bundle
from faultbox.detect.records.folding import Words
from faultbox.runner import Options, run
from faultbox.runner.plan import make_plan
from faultbox.runtimes import Settings, open_runtime
from faultbox.scenario import load_scenarios
from tests.conftest import ROOT


@pytest.mark.job
def test_a_job_runs_to_its_end_from_a_scenario_that_has_no_expect(tmp_path, monkeypatch):
    (scenario,) = load_scenarios(ROOT / "scenarios/gloo/skipped-barrier.yaml")
    del vars(scenario)["expect"]
    monkeypatch.setattr(run, "as_yaml", lambda scenario: "")  # The bundle's copy, for the grader.
    bundle = Bundle(tmp_path / "bundle")
    with contextlib.closing(open_runtime("process", Settings(None))) as runtime:
        plan = make_plan(scenario, runtime, Options(out=tmp_path))
        record = run.run_scenario(plan, bundle, Words(frozenset()), threading.Event())
    assert record.harness_errors == []
    assert not record.job_ended_well
