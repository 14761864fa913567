"""What a GPU refuses is refused, with the error that a GPU gives."""

import re

import pytest

ASSERTED = "CUDA error: device-side assert triggered"


@pytest.mark.parametrize(
    "op",
    [
        *("embedding", "embedding_bag", "index", "index_put", "index_select", "index_add", "gather", "take", "one_hot"),
        *("cross_entropy", "binary_cross_entropy", "multinomial"),
    ],
)
def test_a_bad_value_trips_an_assertion_and_the_context_stays_broken(run_program, op):
    job = run_program("refusals.use_bad_value", op)
    job.assert_succeeded()
    assert "thread: [0,0,0] Assertion" in job.logs[0]


@pytest.mark.parametrize(("stream", "blocking"), [("free", "0"), ("held", "0"), ("free", "1")])
def test_the_error_comes_from_a_later_call_unless_launches_block(run_program, stream, blocking):
    (log,) = run_program("refusals.fail_later", stream, env={"CUDA_LAUNCH_BLOCKING": blocking}).logs
    assert ASSERTED in log
    assert ("launched (1, 2)" in log) == (blocking == "0")


def test_a_broken_gpu_sends_its_peers_nothing(run_program):
    healthy, broken = run_program("refusals.leave_a_peer_waiting", ranks=2).logs
    assert "finished: False" in healthy
    assert ASSERTED in broken


@pytest.mark.parametrize(
    "program", ["refuse_on_the_host", "accept_what_a_gpu_accepts", "ask_for_determinism", "load_in_a_fork"]
)
def test_devices_types_determinism_and_forks(run_program, program):
    run_program(f"refusals.{program}", gpus=2).assert_succeeded()


def test_processes_share_a_gpus_memory_until_they_end(run_program):
    run_program("refusals.share_a_gpu", gpus=2, memory_mib=64).assert_succeeded()


def test_processes_that_race_never_get_more_than_there_is(run_program):
    logs = run_program("refusals.race_for_memory", ranks=4, gpus=1, memory_mib=64).logs
    assert 63 << 20 < sum(int(re.search(r"took (\d+)", log)[1]) for log in logs) <= 64 << 20
