"""When a job is ended, as a function of what is seen."""

import dataclasses
import random
import re

import pytest

from faultbox.model.job import Job
from faultbox.runner.stop_policy import RankState, ShortTimeout, Snapshot, StopPolicy
from tests.conftest import ROOT

BUILT_IN, OWN, COMMAND = (StopPolicy(Job(**job)) for job in ({}, {"script": "train.py"}, {"command": "train"}))
ON_GPUS = dataclasses.replace(BUILT_IN, on_gloo=False, on_real_gpus=True)
WAITS, SLEEPS, STARTS, FAILED = (
    RankState(waiting=True),
    RankState(),
    RankState(has_joined=False),
    RankState(exit_code=1),
)


def patience(policy, **seen):
    """The seconds of quiet after which the job is ended."""
    seen = {"launchers": {0: None}, "a_fault_has_fired": True, **seen}
    moments = (Snapshot(now=tenths / 10, **seen) for tenths in range(3000))
    return next((round(moment.now) for moment in moments if policy.reason_to_stop(moment)), None)


@pytest.mark.parametrize(
    ("policy", "seen", "seconds"),
    [
        (BUILT_IN, {"ranks": [WAITS, SLEEPS]}, 10),
        (BUILT_IN, {"ranks": [FAILED, WAITS], "a_fault_has_fired": False}, 2),
        (COMMAND, {"ranks": [FAILED, WAITS], "launchers": {0: 1, 1: None}, "a_fault_has_fired": False}, 0),
        (BUILT_IN, {"ranks": [WAITS, SLEEPS], "all_faults_struck": True}, 3),
        (BUILT_IN, {"ranks": [WAITS, SLEEPS], "longest_pause": 5}, 20),
        (BUILT_IN, {"ranks": [WAITS, RankState(at_gate=True)]}, None),
        (BUILT_IN, {"ranks": [WAITS, SLEEPS], "slowed": True, "short_timeout": ShortTimeout(0, 4.5)}, 6),
        (BUILT_IN, {"ranks": [FAILED, STARTS], "launchers": {0: 1, 1: None}}, 0),
        (OWN, {"ranks": [WAITS, SLEEPS]}, 90),
        (OWN, {"ranks": [WAITS, SLEEPS], "all_faults_struck": True}, 90),
        (OWN, {"ranks": [WAITS, WAITS]}, 10),
        (OWN, {"ranks": [SLEEPS, SLEEPS]}, None),
        (COMMAND, {}, None),
        (COMMAND, {"all_faults_struck": True}, 90),
        (COMMAND, {"ranks": [FAILED, FAILED]}, 10),
        (COMMAND, {"ranks": [FAILED, WAITS]}, 35),
        (ON_GPUS, {"ranks": [WAITS, SLEEPS]}, 45),
        (ON_GPUS, {"ranks": [FAILED, STARTS], "launchers": {0: 1, 1: None}}, 15),
    ],
)
def test_how_much_quiet_ends_a_job(policy, seen, seconds):
    assert patience(policy, **seen) == seconds


@pytest.mark.parametrize("may_recover", [False, True])
@pytest.mark.parametrize("policy", [BUILT_IN, OWN, COMMAND, ON_GPUS], ids=["built-in", "own", "command", "on-gpus"])
@pytest.mark.parametrize(
    "ranks", [[], [STARTS, WAITS], [SLEEPS, WAITS], [WAITS, WAITS], [RankState(exit_code=0), WAITS]]
)
def test_with_no_fault_fired_no_pause_ends_a_job(policy, may_recover, ranks):
    assert patience(dataclasses.replace(policy, may_recover=may_recover), ranks=ranks, a_fault_has_fired=False) is None


@pytest.mark.parametrize("job", [Job(command="retry train"), Job(script="train.py", max_restarts=1)])
def test_with_no_fault_fired_a_job_may_take_its_time_to_restart(job):
    assert patience(StopPolicy(job), ranks=[FAILED, FAILED], a_fault_has_fired=False) is None


def test_a_job_that_is_getting_on_is_never_ended():
    chance = random.Random(13)
    for _ in range(500):
        now = chance.uniform(0, 1000)
        seen = Snapshot(
            now=now,
            active_at=now,
            progress_at=now,
            ranks=chance.choices([WAITS, SLEEPS, STARTS, FAILED], k=chance.randrange(5)),
            launchers={node: chance.choice([None, 0, 1]) for node in range(2)},
            a_fault_has_fired=True,
            all_faults_struck=chance.random() < 0.5,
            short_timeout=chance.choice([None, ShortTimeout(now - 9, 1)]),
        )
        assert chance.choice([BUILT_IN, OWN, COMMAND, ON_GPUS]).reason_to_stop(seen) is None, seen


def test_nothing_that_starts_follows_or_stops_a_job_reads_what_is_expected():
    folders = (ROOT / "faultbox" / name for name in ("runner", "runtimes", "node", "faults", "gpu"))
    readers = [file.name for one in folders for file in one.rglob("*.py") if re.search(r"\.expect\b", file.read_text())]
    assert readers == ["suite.py"]  # It copies it into the result of a scenario that did not run.
