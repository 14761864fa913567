"""torch's kernels give the CPU's values on simulated GPUs, and the errors of a real one."""

import re
import sys
from pathlib import Path

import pytest

from faultbox.node.simulation import STOP_PREFIX

# An op runs at once if its stream is free, and is else queued. Zero patience queues them all.
both_ways = pytest.mark.parametrize("env", [{}, {"SIMGPU_PATIENCE_MS": "0"}], ids=["at-once", "queued"])


@both_ways
@pytest.mark.parametrize("model", ["convolutions", "transformer", "lstm", "gru"])
def test_training_gives_the_cpus_losses(run_program, model, env):
    run_program("computing.train", model, env=env).assert_succeeded()


@both_ways
@pytest.mark.parametrize("program", ["scale_gradients", "draw", "recompute_dropout"])
def test_autocast_seeds_and_checkpointing(run_program, program, env):
    run_program(f"computing.{program}", env=env).assert_succeeded()


@pytest.mark.parametrize("device", ["cpu", "cuda:1"])
def test_a_misplaced_tensor_is_refused(run_program, device):
    (log,) = run_program("computing.misplace", device, gpus=2).logs
    assert f"Expected all tensors to be on the same device, but found at least two devices, cuda:0 and {device}" in log


def test_results_count_against_the_gpus_memory(run_program):
    (log,) = run_program("computing.fill_memory_with_activations", memory_mib=64).logs
    assert "OutOfMemoryError: CUDA out of memory. Tried to allocate 128.00 MiB" in log


@pytest.mark.parametrize("collectives", ["stand-in", "nccl"])
def test_the_host_runs_ahead_of_a_stuck_collective(run_program, collectives):
    run_program("computing.run_ahead", ranks=2).assert_succeeded()


def test_what_cannot_compute_stops_with_its_name_and_a_remedy(run_program):
    job = run_program("computing.launch")
    assert job.statuses == [70], job.logs
    reason = job.logs[0].partition(STOP_PREFIX)[2]
    assert "fused_add" in reason
    assert "real GPU" in reason


@pytest.mark.parametrize(("stream", "then"), [("free", "op"), ("held", "op"), ("held", "item"), ("held", "copy")])
def test_an_op_fails_with_the_same_exception_whether_or_not_it_was_queued(run_program, stream, then):
    job = run_program("computing.fail_on_values", stream, then)
    assert job.statuses == [0]
    assert re.fullmatch("caught: .* is not finite\n", job.logs[0])


def test_a_queued_op_that_fails_last_of_all_still_fails_the_process(faultbox, stand_in):
    program = Path(__file__).with_name("programs") / "main.py"
    outcome = faultbox("simulate", "--", sys.executable, program, "computing.fail_on_values", "held", "exit")
    assert outcome.code == 1
    assert "is not finite" in outcome.err
