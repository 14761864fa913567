"""Production often keeps only the logs. They may then say less, but nothing false."""

from functools import cache

import pytest

from faultbox import detect
from faultbox.bundle.results_folder import find_bundles
from faultbox.grading import culprits
from faultbox.grading.grader import Grader
from tests.conftest import ROOT

BUNDLES = ROOT / "tests/fixtures/bundles"


@pytest.mark.parametrize("name", sorted(str(file.parent.relative_to(BUNDLES)) for file in BUNDLES.rglob("bundle.json")))
def test_logs_alone_blame_no_innocent_rank_and_are_not_sure_of_a_wrong_kind(name):
    truth = detect.diagnose([BUNDLES / name]).findings
    logs = [log for log in (BUNDLES / name).rglob("*.log") if log.stat().st_size]
    for cause in detect.diagnose(logs).causes if logs else ():
        assert set(cause.ranks) <= {rank for finding in truth if finding.role == "cause" for rank in finding.ranks}
        is_true = cause.kind in {finding.kind for finding in truth if finding.role == "cause"}
        assert is_true or cause.confidence != "high"


@cache
def shipped_from_their_logs():
    """What each shipped scenario on NCCL expects, and the causes that its logs give."""
    grader = Grader(evidence="logs")
    results = (grader.replay(name, bundle)[0] for name, bundle in find_bundles([BUNDLES / "on-nccl"]))
    return {
        result.name: (
            [one for one in result.expect if one.role == "cause"],
            [one for one in result.findings if one.role == "cause"],
        )
        for result in results
    }


def test_logs_alone_name_most_culprit_ranks_of_the_shipped_scenarios():
    named = [
        culprits.is_named(wanted, causes)
        for expect, causes in shipped_from_their_logs().values()
        for wanted in expect
        if wanted.ranks
    ]
    assert len(named) >= 34
    assert sum(named) >= 0.85 * len(named)


def test_logs_alone_blame_nobody_who_was_not_injected_and_no_job_that_recovered():
    assert any(name.startswith("recovery/") and not expect for name, (expect, _) in shipped_from_their_logs().items())
    for name, (expect, causes) in shipped_from_their_logs().items():
        assert expect or not causes, name
        assert not any(culprits.blames_the_innocent(cause, expect) for cause in causes), name
