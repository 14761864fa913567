"""What became of a process, or of a launch, decides what its error was."""

import pytest

from faultbox import detect
from tests.detect.logs.samples import OUT_OF_MEMORY, PEER_CLOSED, STEPS, each_line, timeout, torchrun_report, traceback

BANNER = (
    "W0102 {}.000000 77 torch/distributed/run.py:793] Setting OMP_NUM_THREADS environment variable for each process\n"
)
FAILED_LAUNCH = (
    BANNER.format("03:00:00") + traceback("ModuleNotFoundError: No module named 'apex'", 0) + torchrun_report({0: 1})
)


@pytest.mark.parametrize(
    ("later", "causes"),
    [
        (BANNER.format("04:00:00") + STEPS, []),
        (BANNER.format("04:00:00") + traceback(OUT_OF_MEMORY, 1), ["gpu-out-of-memory"]),
        (BANNER.format("04:00:00") + STEPS + timeout(0), ["collective-timeout"]),
        (BANNER.format("03:04:20") + timeout(0), ["collective-timeout"]),
        # Another node's log of the same launch.
        (BANNER.format("03:00:00") + STEPS + traceback(PEER_CLOSED, 4), ["missing-module"]),
        (BANNER.format("03:04:09") + traceback(PEER_CLOSED, 4), ["missing-module"]),
    ],
)
def test_only_the_last_launch_of_an_appended_log_counts(diagnose, later, causes):
    assert [cause.kind for cause in diagnose(FAILED_LAUNCH + later).causes] == causes


@pytest.mark.parametrize("failure", [traceback(OUT_OF_MEMORY, 1), timeout(0), torchrun_report({1: -9}), "Killed\n"])
@pytest.mark.parametrize("claim", ["Training completed.\n", "Job finished at noon\n"])
def test_a_batch_scripts_last_line_revives_nothing(diagnose, failure, claim):
    assert diagnose(STEPS + failure + claim).status == "diagnosed"


@pytest.mark.parametrize(
    ("log", "status"),
    [
        ("step 9/9 loss 1\nTraining completed.\n", "healthy"),
        ("step 4/90 loss 1\nTraining completed.\n", "inconclusive"),
        ("dist_world_size=2\nProcess 41 exits successfully.\nProcess 42 exits successfully.\n", "healthy"),
        ("{'train_runtime': 8}\nSaving model checkpoint to out\n***** train metrics *****\n  epoch = 1.0\n", "healthy"),
        ("{'train_runtime': 8}\n" + timeout(0), "diagnosed"),
    ],
)
def test_healthy_needs_the_whole_job_seen_to_end_well(diagnose, log, status):
    assert diagnose(log).status == status


def test_one_rank_that_finished_is_not_the_job(tmp_path):
    (tmp_path / "rank0.log").write_text(STEPS + "Training completed.\n")
    (tmp_path / "rank1.log").write_text(STEPS)
    assert detect.diagnose([tmp_path]).status == "inconclusive"


def test_steps_that_a_dying_rank_flushes_are_no_recovery(tmp_path):
    (tmp_path / "rank2.log").write_text(traceback(OUT_OF_MEMORY, 2) + STEPS)
    assert [cause.kind for cause in detect.diagnose([tmp_path]).causes] == ["gpu-out-of-memory"]


def test_a_job_without_steps_outlives_what_it_caught(diagnose):
    caught = traceback("ValueError: no cache").replace("<module>", "load")
    words = ["opened", "tokenized", "sorted", "merged", "uploaded"] * 3
    news = "".join(f"2026-01-02 03:{minute:02}:00 {word} part {minute}\n" for minute, word in enumerate(words))
    assert diagnose(caught + news).causes == []
    assert diagnose(caught + "".join(f"2026-01-02 03:{minute:02}:00 still waiting\n" for minute in range(15))).causes


def test_an_error_that_no_rule_knows_is_what_only_the_dead_process_printed(diagnose):
    common = "".join(f"[rank{rank}]: opening the data set\n" for rank in range(3))
    [cause] = diagnose(common + "[rank1]: licence server said no\n[rank0]: ready\n" + torchrun_report({1: 3})).causes
    assert (cause.ranks, cause.summary.endswith("licence server said no")) == ([1], True)
    assert [quote.line for quote in cause.evidence if "[rank" in quote.text] == [4]


def test_the_users_own_line_is_given(diagnose):
    frames = '  File "/job/model.py", line 31, in forward\n'
    frames += '  File "/env/site-packages/torch/nn/linear.py", line 5, in forward\n'
    [cause] = diagnose(traceback(frames + OUT_OF_MEMORY)).causes
    assert cause.facts["location"] == "model.py:31 in forward"


@pytest.mark.parametrize(
    ("log", "wanted", "unwanted"),
    [
        ("vllm serve model\n" + traceback("OSError: [Errno 98] Address already in use"), "VLLM_PORT", "torchrun"),
        ("torchrun train.py\n" + traceback("OSError: [Errno 98] Address already in use"), "torchrun", "VLLM"),
        ("slurmstepd: error: *** JOB 7 ON gpu1 CANCELLED AT 2026-01-02T03:04:05 ***\n", "sacct", "nohup"),
        ("Received 1 death signal, shutting down workers\n", "nohup", "sacct"),
    ],
)
def test_advice_fits_the_launcher(diagnose, log, wanted, unwanted):
    [cause] = diagnose(log).causes
    assert (wanted in cause.advice, unwanted in cause.advice) == (True, False)


def test_nccls_own_reason_is_quoted_and_no_kind_is_guessed(diagnose):
    error = "DistBackendError: NCCL error in: x.cpp:9, invalid usage\nLast error:\nThe moon is full tonight"
    [cause] = diagnose(traceback(error, 1)).causes
    assert (cause.kind, cause.facts["reason"]) == ("user-exception", "The moon is full tonight")


def test_a_pod_is_named_and_its_local_ranks_are_its_own(diagnose):
    first = each_line(lambda line: f"[pod/job-0/main] {line}")(traceback(PEER_CLOSED) + torchrun_report({1: 1}))
    second = each_line(lambda line: f"[pod/job-1/main] {line}")(torchrun_report({5: -9}, first_rank=4))
    [cause] = diagnose(first + second).causes
    assert (cause.kind, cause.ranks, cause.hosts) == ("rank-killed", [5], ["job-1"])
