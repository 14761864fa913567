"""Expected against found, with no job."""

import random

import pytest

from faultbox import AnyOf, Expectation, Finding, Quote
from faultbox.grading.match import problems

STALL = Finding(kind="rank-stalled", rule="a", ranks=[1], facts={"sequence": 7}, evidence=[Quote(text="in barrier")])


@pytest.mark.parametrize(
    ("keys", "difference"),
    [
        ({}, None),
        ({"ranks": AnyOf([1, 2]), "facts": {"sequence": "7"}, "evidence_contains": "barrier"}, None),
        ({"ranks": [1, 2]}, "the finding names rank 1"),
        ({"nodes": AnyOf([0])}, "the finding names no node"),
        ({"nodes": AnyOf([0], or_none=True)}, None),
        ({"ranks": AnyOf([0], or_none=True)}, "the finding names rank 1"),
        ({"facts": {"op": "barrier"}}, "the finding gives no op"),
        ({"rule": "b"}, "the rule was a, not b"),
        ({"min_confidence": "high"}, "its confidence is medium, below high"),
        ({"evidence_contains": ["barrier", "gather"]}, "its evidence does not contain 'gather'"),
        ({"role": "warning"}, "it was reported as a cause"),
    ],
)
def test_each_key_of_an_expectation_can_fail(keys, difference):
    found = problems([Expectation(kind="rank-stalled", **keys)], [STALL], None)
    assert [problem.partition(", but ")[2] for problem in found] == ([difference] if difference else [])


def test_no_cause_expected_means_that_the_job_ends_well_and_none_is_found():
    warning = Finding(kind="port-collision", role="warning")
    assert problems([], [warning], True) == []
    assert problems([], [warning], False) == ["expected the job to exit 0, and it did not"]
    assert problems([], [STALL], True) == ["unexpected cause: rank-stalled on rank 1 (sequence: 7)"]


def test_order_never_matters_and_every_cause_needs_an_expectation_of_its_own():
    chance = random.Random(14)
    for _ in range(200):
        ranks = chance.sample(range(9), chance.randint(1, 5))
        findings = [Finding(kind="rank-killed", ranks=[rank]) for rank in ranks]
        expect = [Expectation(kind="rank-killed", ranks=chance.choice([None, [rank]])) for rank in ranks]
        chance.shuffle(expect)
        assert problems(expect, findings, False) == []
        assert len(problems(expect[1:], findings, None)) == len(problems(expect, findings[1:], None)) == 1


def test_or_kind_takes_one_other_kind_with_the_same_culprits():
    either = Expectation(kind="rank-killed", or_kind="rank-stalled", ranks=[1])
    killed = Finding(kind="rank-killed", ranks=[1])
    assert problems([either], [STALL], None) == problems([either], [killed], None) == []
    assert problems([either], [killed, STALL], None) == ["unexpected cause: rank-stalled on rank 1 (sequence: 7)"]
    assert problems([either], [Finding(kind="rank-stalled", ranks=[0])], None)
    assert problems([either], [Finding(kind="rank-crashed", ranks=[1])], None)
