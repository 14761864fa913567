"""A job that restarted: what it got over is one warning, and what it did not is the cause."""

import pytest

from faultbox import detect
from tests.conftest import ROOT
from tests.detect.logs.samples import OUT_OF_MEMORY, PEER_CLOSED, STEPS, timeout, torchrun_report, traceback
from tests.detect.logs.test_fates import BANNER

BUNDLES = ROOT / "tests/fixtures/bundles"
KILLED = torchrun_report({1: -9}).splitlines(keepends=True)[0]  # A launcher that restarts does not sum up.
REFUSED = "a:9:9 [0] NCCL WARN socketStartConnect: Connect to 10.3.0.7<4121> failed : Connection refused\n"
CUT = "RuntimeError: PytorchStreamReader failed reading zip archive: failed finding central directory"


def roles(diagnosis):
    return [(one.role, one.kind) for one in diagnosis.findings]


@pytest.fixture
def restarted(tmp_path):
    """Rank 1 is killed, and the two ranks print this after the restart."""

    def run(*logs, before=STEPS):
        files = {"launcher.log": KILLED, "rank0.log": before + traceback(PEER_CLOSED, 0), "rank1.log": before}
        for name, text in (files | {f"rank{rank}.attempt1.log": log for rank, log in enumerate(logs)}).items():
            (tmp_path / name).write_text(text)
        return detect.diagnose([tmp_path])

    return run


@pytest.mark.parametrize(
    "name", ["process/kill-and-restart", "on-nccl/recovery/resume", "on-nccl/recovery/node-leaves"]
)
def test_a_failure_that_the_job_got_over_is_one_warning(name):
    diagnosis = detect.diagnose([BUNDLES / name])
    assert (diagnosis.status, roles(diagnosis)) == ("healthy", [("warning", "rank-killed")])


def test_so_it_is_by_the_logs_alone(restarted):
    assert roles(restarted(STEPS, STEPS)) == [("warning", "rank-killed")]


def test_and_in_one_log_with_no_banner(diagnose):
    assert roles(diagnose(STEPS + traceback(PEER_CLOSED, 0) + KILLED + STEPS)) == [("warning", "rank-killed")]


def test_the_cause_is_what_the_job_did_not_get_over(restarted):
    assert roles(restarted(STEPS + timeout(0), STEPS)) == [("cause", "collective-timeout"), ("warning", "rank-killed")]
    assert roles(restarted("loading\n", traceback(OUT_OF_MEMORY, 1)))[0] == ("cause", "gpu-out-of-memory")


def test_a_restart_that_never_got_to_work_has_not_got_over_it(restarted):
    diagnosis = restarted(traceback("torch.distributed.DistStoreError: Socket Timeout"), "loading\n")
    assert [cause.kind for cause in diagnosis.causes] == ["rank-killed"]
    assert "restart never got to work" in next(one.because for one in diagnosis.findings if one.kind == "init-hang")


@pytest.mark.parametrize("backend", ["gloo", "nccl"])
@pytest.mark.parametrize("files", ["*", "*.log"])
def test_the_stale_store(backend, files):
    folder = BUNDLES / f"stale-store/on-{backend}/evidence"
    diagnosis = detect.diagnose([folder] if files == "*" else sorted(folder.glob(f"*/{files}")))
    assert [(cause.kind, cause.ranks) for cause in diagnosis.causes] == [("stale-store", [])]
    assert [one for one in roles(diagnosis) if one[1] == "rank-killed"] == [("warning", "rank-killed")]


def test_a_refusal_is_no_stale_store_if_the_first_launch_met_it_too_or_a_peer_failed(restarted):
    assert roles(restarted(REFUSED, "loading\n"))[0] == ("cause", "stale-store")
    assert roles(restarted(REFUSED, traceback(OUT_OF_MEMORY, 1)))[0] == ("cause", "gpu-out-of-memory")
    assert "stale-store" not in dict(map(reversed, roles(restarted(REFUSED, "loading\n", before=REFUSED))))


@pytest.mark.parametrize(
    ("doing", "cause"), [("Saving checkpoint to out\n", "rank-killed"), ("", "checkpoint-corrupt")]
)
def test_a_checkpoint_that_the_launch_before_left_cut(diagnose, doing, cause):
    first = BANNER.format("03:00:00") + STEPS + doing + torchrun_report({0: -9})
    assert [one.kind for one in diagnose(first + BANNER.format("04:00:00") + traceback(CUT, 1)).causes] == [cause]


def test_with_no_culprit_the_silent_ranks_are_listed(diagnose):
    [cause] = diagnose("world_size=6\n" + timeout(0) + timeout(2) + timeout(3)).causes
    assert (cause.ranks, cause.waiting_ranks, cause.silent_ranks) == ([], [0, 2, 3], [1, 4, 5])
    assert "faultbox watch" in cause.to_settle


def test_an_earlier_summary_that_was_cut_short_does_not_claim_the_next_launchs_traceback(diagnose):
    def launch(error, rank, pid):
        report = f"failed (exitcode: 1) local_rank: {rank} (pid: {pid}) of binary: python\n"
        return f"{BANNER}{traceback(error)}{report}  rank : {rank} (local_rank: {rank})\n  exitcode : 1 (pid: {pid})\n"

    log = launch(OUT_OF_MEMORY, 3, 700) + launch("ModuleNotFoundError: No module named 'kelp'", 1, 812)
    assert [(cause.kind, cause.ranks) for cause in diagnose(log).causes] == [("missing-module", [1])]
