import json
import os
import re
import signal
import subprocess

import pytest
import yaml

from faultbox.bundle.records import Result
from faultbox.explore.campaign import shrink_all
from faultbox.scenario.loading import load_one
from tests.conftest import COMMAND, ROOT
from tests.explore.decks import deck_of
from tests.helpers import eventually

HEALTHY = ROOT / "scenarios/healthy.yaml"
QUICK = ("--runtime=namespaces", "--backend=gloo", "--out=out", "--format=json")


@pytest.mark.job
def test_a_campaign_passes_and_says_what_it_drew(faultbox):
    outcome = faultbox("explore", HEALTHY, "--runs=8", "--seed=1", *QUICK)
    assert (outcome.code, outcome.json["seed"], outcome.json["shrunk"]) == (0, 1, []), outcome.err
    assert [len(result["faults"]) for result in outcome.results.values()] == [1] * 8
    assert outcome.json["left_out"]["evict-pod"] == "it needs a Kubernetes pod for each node"


@pytest.mark.job
@pytest.mark.slow
def test_a_failure_is_shrunk_to_a_scenario_that_fails_by_itself(faultbox, tmp_path):
    (tmp_path / "train.py").write_text((ROOT / "tests/scenarios/recovery/train.py").read_text())
    job = {"nodes": 2, "script": "train.py", "args": ["starts-again"], "max_restarts": 1, "shared": ["checkpoints"]}
    (tmp_path / "job.yaml").write_text(
        json.dumps({"job": job, "expect": [], "recovery": {"lost_steps": {"at_most": 4}}})
    )

    outcome = faultbox("explore", "job.yaml", "--runs=1", "--seed=1", "--only=raise-exception", *QUICK)

    assert outcome.code == 1, outcome.err
    path = outcome.json["shrunk"][0]
    shrunk = yaml.safe_load((tmp_path / path).read_text())
    assert (shrunk["job"].get("nodes", 1), shrunk["job"]["ranks_per_node"]) == (1, 1)
    assert faultbox("run", path, "--runtime=namespaces").code == 1


@pytest.mark.job
def test_ctrl_c_keeps_what_was_found(tmp_path):
    command = [*COMMAND, "explore", str(HEALTHY), "--runs=500", "--only=kill-rank", *QUICK]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as explore:
        eventually(lambda: list(tmp_path.glob("out/0009-*")))
        explore.send_signal(signal.SIGINT)
        results = json.load(explore.stdout)["scenarios"]
    assert explore.returncode == 130
    assert {result["verdict"] for result in results} == {"pass"}
    assert len(results) < 100


def test_a_shrunk_scenario_is_never_replaced(tmp_path):
    deck = deck_of({}, only=["kill-rank"])
    (failure,) = deck.deal(1, 1)
    result = Result(name=failure.name, verdict="fail", problems=["it failed"])

    def write():
        return list(shrink_all([(failure, result)], deck, None, tmp_path, lambda: False))

    (first,) = write()
    assert write() == [first]
    first.write_text(edited := first.read_text() + "# Mine now.\n")
    (second,) = write()
    assert (first.read_text(), second.name) == (edited, "0001-kill-rank.2.yaml")
    assert load_one(second).faults == failure.faults


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.job
def test_an_interrupted_control_run_keeps_the_seed_and_blames_nobody(tmp_path, number):
    (tmp_path / "job.yaml").write_text("job: {args: [--steps=1000000], ranks_per_node: 1}\nexpect: []")
    command = [*COMMAND, "explore", "job.yaml", "--html=page.html", "--junit=junit.xml", *QUICK]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as explore:
        eventually(lambda: list(tmp_path.glob("out/control/evidence/*/rank0.log")))
        os.killpg(explore.pid, number)
        out, err = explore.communicate()
    seed = int(re.search(r"seed: (\d+)", err)[1])
    assert "does not end well" not in err
    if number == signal.SIGINT:
        assert (explore.returncode, json.loads(out)["seed"], json.loads(out)["scenarios"]) == (130, seed, [])
