"""A recovery's verdict must be what plain torchrun shows, with a real `kill` and rank 0 late to the store."""

import pytest

from benchmarks.recovery import JOBS, under_faultbox, under_plain_torchrun

RECOVER = {"resumes on Gloo", "resumes on NCCL", "gets a new store from c10d"}
QUICK = {"resumes on Gloo"}


@pytest.mark.parametrize(
    "name", [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in JOBS]
)
def test_the_verdict_is_that_of_plain_torchrun(built_nccl, name):
    job = JOBS[name]
    undisturbed = under_plain_torchrun(job, killed=False).learnt
    assert undisturbed is not None
    recovered = under_plain_torchrun(job, late_seconds=2).learnt == undisturbed
    assert recovered == (name in RECOVER)
    assert under_faultbox(job, same_as_control=True)["verdict"] == ("pass" if recovered else "fail")
