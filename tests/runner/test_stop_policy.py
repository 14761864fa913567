"""When a job is ended, as a function of what is seen."""

import dataclasses
import math
import random

import pytest

from faultbox.faults import Setup
from faultbox.gpu.modes import NoGpus, RealGpus
from faultbox.model.job import Job
from faultbox.model.vitals import Vitals
from faultbox.runner.hurry import Hurry
from faultbox.runner.stop_policy import FaultState, RankState, ShortTimeout, Snapshot, StopPolicy


def policy_for(gpus=None, may_recover=False, **keys):
    job = Job(nodes=2, ranks_per_node=1, **keys)
    return StopPolicy(job, Hurry(Setup.of(job), gpus or NoGpus(), is_allowed=not may_recover))


BUILT_IN, OWN, COMMAND = policy_for(), policy_for(script="train.py"), policy_for(command="train")
ON_GPUS = policy_for(RealGpus())
WAITS, SLEEPS = RankState(has_joined=True, waiting=True), RankState(has_joined=True)
STARTS, FAILED = RankState(), RankState(exit_code=1)


def patience(policy, ranks=(), launchers=None, longest_pause=0, **faults):
    """The seconds of quiet after which the job is ended."""
    seen = {"ranks": ranks, "launchers": launchers or {0: None}, "longest_pause": longest_pause}
    seen["faults"] = FaultState(**{"has_fired": True, **faults})
    moments = (Snapshot(now=tenths / 10, **seen) for tenths in range(3000))
    return next((moment.now for moment in moments if policy.reason_to_stop(moment)), math.inf)


STALLED = {"ranks": [WAITS, SLEEPS]}
DEADLOCKED = {"ranks": [WAITS, WAITS]}
RANK_FAILED = {"ranks": [FAILED, WAITS]}
LAUNCHER_FAILED = {"ranks": [FAILED, STARTS], "launchers": {0: 1, 1: None}}
# What makes it less sure that a quiet job is over, with the job that lacks it and the job that has it.
DOUBTS = {
    "nothing has failed": ((BUILT_IN, RANK_FAILED), (BUILT_IN, STALLED)),
    "the launcher has yet to notice": ((BUILT_IN, LAUNCHER_FAILED), (BUILT_IN, RANK_FAILED)),
    "a fault is still to come": ((BUILT_IN, STALLED | {"all_struck": True}), (BUILT_IN, STALLED)),
    "the job is the user's": ((BUILT_IN, STALLED), (OWN, STALLED)),
    "a rank may be saving": ((OWN, DEADLOCKED), (OWN, STALLED)),
    "the job may restart": ((OWN, RANK_FAILED), (policy_for(script="train.py", max_restarts=1), RANK_FAILED)),
    "ranks are being ended": ((COMMAND, {"ranks": [FAILED, FAILED]}), (COMMAND, RANK_FAILED)),
    "waits use the CPU": ((BUILT_IN, STALLED), (ON_GPUS, STALLED)),
    "a driver may be starting": ((BUILT_IN, LAUNCHER_FAILED), (ON_GPUS, LAUNCHER_FAILED)),
    "the job may recover": ((BUILT_IN, STALLED), (policy_for(may_recover=True), STALLED)),
}


@pytest.mark.parametrize("doubt", DOUBTS)
def test_a_doubt_buys_a_job_more_time_but_not_for_ever(doubt):
    sure, unsure = (patience(policy, **seen) for policy, seen in DOUBTS[doubt])
    assert sure < unsure < math.inf


@pytest.mark.parametrize("policy", [BUILT_IN, OWN, ON_GPUS], ids=["built-in", "own", "on-gpus"])
@pytest.mark.parametrize("seconds", [0.5, 7, 100])
def test_a_job_outlives_its_timeouts_and_twice_its_longest_pause(policy, seconds):
    assert patience(policy, **STALLED, longest_pause=seconds) > 2 * seconds
    assert seconds < patience(policy, **STALLED, slowed=True, short_timeout=ShortTimeout(0, seconds)) < seconds + 3
    assert seconds < patience(policy_for(policy.hurry.gpus, timeout=seconds), **STALLED) < math.inf


def test_the_ranks_of_a_command_get_the_time_that_spawn_gives_them_to_end():
    assert patience(COMMAND, **RANK_FAILED) > 30


@pytest.mark.parametrize(
    ("policy", "seen"),
    [
        (BUILT_IN, {"ranks": [WAITS, RankState(held_at="step:2")]}),
        (BUILT_IN, STALLED | {"is_healing": True}),
        (OWN, {"ranks": [SLEEPS, SLEEPS]}),
        (COMMAND, {}),
    ],
    ids=["held by faultbox", "about to be healed", "asleep of its own accord", "yet to start ranks"],
)
def test_a_job_that_may_go_on_is_left_to_its_deadline(policy, seen):
    assert patience(policy, **seen) == math.inf


@pytest.mark.parametrize("seen", [RANK_FAILED, LAUNCHER_FAILED])
def test_a_job_that_has_failed_for_good_is_ended_with_no_fault_fired(seen):
    assert patience(BUILT_IN, **seen, has_fired=False) == patience(BUILT_IN, **seen) < math.inf


def test_after_a_launcher_has_failed_use_of_the_cpu_alone_does_not_keep_a_job():
    spinning = Snapshot(now=600, vitals=Vitals(progress_at=0, active_at=600), **LAUNCHER_FAILED)
    assert "made no progress" in BUILT_IN.reason_to_stop(spinning)


@pytest.mark.parametrize("may_recover", [False, True])
@pytest.mark.parametrize("policy", [BUILT_IN, OWN, COMMAND, ON_GPUS], ids=["built-in", "own", "command", "on-gpus"])
@pytest.mark.parametrize(
    "ranks", [[], [STARTS, WAITS], [SLEEPS, WAITS], [WAITS, WAITS], [RankState(exit_code=0), WAITS]]
)
def test_with_no_fault_fired_no_pause_ends_a_job(policy, may_recover, ranks):
    policy = StopPolicy(policy.job, dataclasses.replace(policy.hurry, is_allowed=not may_recover))
    assert patience(policy, ranks=ranks, has_fired=False) == math.inf


@pytest.mark.parametrize("job", [{"command": "retry train"}, {"script": "train.py", "max_restarts": 1}])
def test_with_no_fault_fired_a_job_may_take_its_time_to_restart(job):
    assert patience(policy_for(**job), ranks=[FAILED, FAILED], has_fired=False) == math.inf


def test_a_job_that_is_getting_on_is_never_ended():
    chance = random.Random(13)
    for _ in range(500):
        now = chance.uniform(0, 1000)
        short = chance.choice([None, ShortTimeout(now - 9, 1)])
        seen = Snapshot(
            now=now,
            vitals=Vitals(now, now),
            ranks=chance.choices([WAITS, SLEEPS, STARTS, FAILED], k=chance.randrange(5)),
            launchers={node: chance.choice([None, 0, 1]) for node in range(2)},
            faults=FaultState(True, chance.random() < 0.5, short_timeout=short),
        )
        assert chance.choice([BUILT_IN, OWN, COMMAND, ON_GPUS]).reason_to_stop(seen) is None, seen


def test_a_replica_group_is_left_to_outlive_another():
    lost = {"launchers": {0: None, 1: 1}, "all_struck": True}
    alone, in_groups = ([WAITS, RankState(exit_code=-9, replica_group=group)] for group in (0, 1))
    assert patience(COMMAND, alone, **lost) < 1
    assert 60 < patience(COMMAND, in_groups, **lost) < math.inf
    assert patience(COMMAND, [RankState(exit_code=0), in_groups[1]], **lost) > 60
