"""What can cause what."""

import pytest

from faultbox import detect
from tests.detect.logs.samples import OUT_OF_MEMORY, PEER_CLOSED, timeout, torchrun_report, traceback
from tests.detect.state.simulation import Simulation, ddp, idling, until, without

IB_ERROR = "a:9:9 [0] NCCL WARN NET/IB : Got completion from peer 10.3.0.7<4121> with error 12, opcode 0\n"
CONNECT_FAILED = "a:9:9 [0] NCCL WARN socketStartConnect: Connect to 10.3.0.7<4121> failed : Connection refused\n"
CANCELLED = "slurmstepd: error: *** STEP 7.0 ON gpu1 CANCELLED AT 2025-01-02T03:04:05 ***\n"
OOM_KILL = "slurmstepd: error: Detected 1 oom_kill event in StepId=7.0.\n"
CHAINED = "\nDuring handling of the above exception, another exception occurred:\n\n"

STORIES = {
    "a victim speaks first": (traceback(PEER_CLOSED, 0) + traceback("ValueError: x", 1), "user-exception"),
    "the launcher reports a kill last": (traceback(PEER_CLOSED, 0) + torchrun_report({1: -9}), "rank-killed"),
    "a timeout leaves garbage for a size": (timeout(1) + traceback(OUT_OF_MEMORY, 1), "collective-timeout"),
    "the culprit's log is pasted last": (timeout(0) + traceback("ValueError: x", 8), "user-exception"),
    "the watchdog aborts": (timeout(1) + torchrun_report({1: -6}), "collective-timeout"),
    "a link breaks, so connecting fails": (IB_ERROR + CONNECT_FAILED, "network-failure"),
    "a peer dies, so connecting fails": (traceback("ValueError: x", 1) + CONNECT_FAILED, "user-exception"),
    "Slurm names the OOM kill after the cancellation": (CANCELLED + OOM_KILL, "rank-killed"),
    "a handler raises in its turn": (traceback(PEER_CLOSED) + CHAINED + traceback("ValueError: x"), "peer-lost"),
    "an engine kills its own tree": ("Watchdog timeout (self.watchdog_timeout=300)\nKilled\n", "collective-timeout"),
    "Ctrl-C lands in init": (traceback("KeyboardInterrupt", source="dist.init_process_group()"), "init-hang"),
    "only the exit status is left": (torchrun_report({1: 1}), "user-exception"),
}


@pytest.mark.parametrize("story", STORIES)
def test_the_cause(diagnose, story):
    log, kind = STORIES[story]
    assert [cause.kind for cause in diagnose(log).causes] == [kind]


def test_consequences_are_kept_and_follow_the_cause(diagnose):
    findings = diagnose(traceback(OUT_OF_MEMORY, 2) + timeout(0) + traceback(PEER_CLOSED, 1)).findings
    assert [(finding.role, finding.kind) for finding in findings] == [
        ("cause", "gpu-out-of-memory"),
        ("consequence", "collective-timeout"),
        ("consequence", "peer-lost"),
    ]


def test_repeats_fold_into_one_finding(diagnose):
    [finding] = diagnose("".join(traceback(OUT_OF_MEMORY, rank) for rank in range(64))).findings
    assert finding.ranks == list(range(64))
    assert len(finding.evidence) == 5


def test_unrelated_failures_of_two_ranks_are_two_causes(diagnose):
    causes = diagnose(traceback(OUT_OF_MEMORY, 0) + traceback("ModuleNotFoundError: No module named 'x'", 1)).causes
    assert [(cause.kind, cause.ranks) for cause in causes] == [("gpu-out-of-memory", [0]), ("missing-module", [1])]


def test_a_taken_port_does_not_explain_a_hang_of_ranks_that_met(tmp_path):
    Simulation([ddp(), until(ddp(), "barrier", 3)]).write_evidence(tmp_path, ends={1: idling()})
    (tmp_path / "node0/launcher.log").write_text(traceback("OSError: [Errno 98] Address already in use"))
    findings = detect.diagnose([tmp_path]).findings
    assert [(f.role, f.kind) for f in findings] == [("cause", "rank-stalled"), ("warning", "port-collision")]


def test_dumps_overrule_logs_on_the_culprit(tmp_path):
    ends = {2: {"log": "RuntimeError: [Rank 0]: Ranks 0 failed to pass monitoredBarrier in 2000 ms\n"}}
    Simulation([ddp(), without(ddp(), "barrier", 3), ddp()]).write_evidence(tmp_path, ends=ends)
    assert [cause.ranks for cause in detect.diagnose([tmp_path / "node1/rank2.log"]).causes] == [[0]]
    [cause] = detect.diagnose([tmp_path]).causes
    assert (cause.kind, cause.ranks, cause.facts["op"]) == ("skipped-collective", [1], "barrier")
