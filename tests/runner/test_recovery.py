"""Did the job come back, and what did it lose? Real jobs, which faultbox only observes."""

import json
import signal
import subprocess

import pytest

from tests.conftest import COMMAND, ROOT
from tests.helpers import eventually, not_passed

FOLDER = ROOT / "tests/scenarios/recovery"
KILL, KILL_IN_SAVE = {"type": "kill-rank", "rank": 1, "step": 7}, {"type": "kill-rank", "rank": 0, "during": "save"}
WANTED = {"restarts": 1, "resumed_from": 4, "lost_steps": {"at_most": 3}, "same_as_control": True}


def scenario(*args, faults=(KILL,), recovery=WANTED, script="train.py", **job):
    job = {"script": str(FOLDER / script), "args": args, "max_restarts": 1, "shared": ["checkpoints"], **job}
    return {"job": job, "faults": faults, "expect": [], "recovery": recovery}


def test_a_good_resume_passes_and_each_mistake_has_its_reason(run, faultbox, tmp_path):
    modes = ("good", "starts-again", "forgets-optimizer", "unseeded")
    outcome = run({mode: scenario(mode, nodes=2) for mode in modes}, "--html=page.html", "--junit=out.xml")
    good, again, forgets, unseeded = map(outcome.results.get, modes)

    assert [one["verdict"] for one in (good, again, forgets, unseeded)] == ["pass", "fail", "fail", "error"]
    assert good["recovery"].pop("downtime_seconds") > 0
    assert good["recovery"] == {"restarts": 1, "resumed_from": 4, "lost_steps": 2, "same_as_control": True}
    assert again["problems"][0] == "resumed_from: it resumed from step 0, and 4 was expected"
    assert forgets["problems"] == [
        "same_as_control: the final parameters are not the control run's; they first differ at step 5"
    ]
    assert "not deterministic" in unseeded["problems"][0]
    assert all(
        "2 steps lost" in text
        for text in (outcome.err, *((tmp_path / name).read_text() for name in ("page.html", "out.xml")))
    )
    assert (
        faultbox("replay", "out/forgets-optimizer", "--format=json").json["scenarios"][0]["problems"]
        == forgets["problems"]
    )


def test_only_a_job_that_renames_survives_a_kill_in_its_save(run):
    keys = {"faults": [KILL_IN_SAVE | {"occurrence": 2}], "recovery": {"resumed_from": 4}}
    jobs = {
        "renames": ["good"],
        "in-place": ["in-place"],
        "safetensors": ["good", "safetensors"],
        "sharded": ["good", "sharded"],
    }
    outcome = run({name: scenario(*args, **keys) for name, args in jobs.items()})
    assert list(not_passed(outcome)) == ["in-place"]
    assert outcome.results["in-place"]["findings"][0]["kind"] == "checkpoint-corrupt"


@pytest.mark.parametrize(
    "job",
    [
        pytest.param(scenario("good", backend="nccl"), id="ddp"),
        pytest.param(scenario("good", "sharded", backend="nccl"), id="fsdp"),
        pytest.param(scenario(script="trainer.py", backend="nccl"), id="trainer", marks=pytest.mark.slow),
    ],
)
def test_on_nccl(run, built_nccl, job):
    assert not_passed(run({"job": job})) == {}


def test_a_fault_can_wait_for_the_second_attempt(run):
    faults = [KILL, KILL | {"step": 6, "attempt": 1}]
    (result,) = run(
        {"twice": scenario("good", faults=faults, recovery={"restarts": 2}, max_restarts=2)}
    ).results.values()
    assert result["verdict"] == "pass", result["problems"]
    assert [(one["resumed_from"], one["reached"], one["kept"]) for one in result["attempts"]] == [
        (0, 6, 4),
        (4, 9, 8),
        (8, 12, 12),
    ]


def test_a_stalled_job_recovers_only_by_its_own_timeout(run):
    keys = {"faults": [KILL | {"type": "stall-rank"}], "recovery": {}, "deadline": 12}
    outcome = run(
        {"patient": scenario("good", **keys), "brisk": scenario("good", **keys | {"deadline": 100}, timeout=3)}
    )
    assert {name: why[0] for name, why in not_passed(outcome).items()} == {"patient": "the job did not recover"}


def test_faults_that_heal_cost_only_time(run):
    faults = [
        {"type": "partition", "node": 1},
        {"type": "lose-packets", "node": 1, "percent": 100},
        {"type": "cap-bandwidth", "node": 1, "rate_kbit": 8},
        {"type": "freeze-rank", "rank": 1},
    ]
    job = {"nodes": 2, "backend": "gloo", "args": ["--width=64"]}
    recovery = {"restarts": 0, "downtime_seconds": {"at_least": 0.9}}
    scenarios = {
        one["type"]: {"job": job, "faults": [one | {"step": 2, "for_seconds": 1}], "expect": [], "recovery": recovery}
        for one in faults
    }
    assert not_passed(run(scenarios)) == {}


def test_a_shared_folder_is_fresh_and_the_users_own_is_left_alone(run, tmp_path):
    (mine := tmp_path / "scenarios/checkpoints").mkdir(parents=True)
    (mine / "latest").write_text("not a checkpoint")
    assert not_passed(run({"job": scenario("good", faults=[], recovery={"restarts": 0})})) == {}
    assert [file.read_text() for file in mine.iterdir()] == ["not a checkpoint"]


def test_ctrl_c_in_a_control_run_does_not_blame_the_job(tmp_path):
    job = {"args": ["--steps=1000000"], "ranks_per_node": 1, "max_restarts": 1, "backend": "gloo"}
    keys = {"job": job, "faults": [KILL | {"rank": 0}], "expect": [], "recovery": {"same_as_control": True}}
    (tmp_path / "job.yaml").write_text(json.dumps(keys))
    command = [*COMMAND, "run", "job.yaml", "--out=out", "--format=json"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as run:
        eventually(lambda: list(tmp_path.glob("out/job.control/evidence/*/rank0.log")))
        run.send_signal(signal.SIGINT)
        (result,) = json.load(run.stdout)["scenarios"]
    assert (run.returncode, result["problems"], result["findings"]) == (130, ["the run was interrupted"], [])
