"""A Triton kernel gives the right values, or stops the job by name."""

import pytest

from faultbox.node.simulation import STOP_PREFIX
from faultbox.node.simulation.triton_kernels import INTERPRETED


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_kernels_give_torchs_values_and_one_note(run_program, dtype):
    job = run_program("triton_kernels.compute", dtype)
    job.assert_succeeded()
    assert job.logs == [f"faultbox: {INTERPRETED}\n"]


@pytest.mark.parametrize("what", ["float8", "j0", "inline_asm", "graph"])
def test_what_the_interpreter_cannot_compute_stops_by_name(run_program, what):
    job = run_program("triton_kernels.launch", what)
    reason = job.logs[0].partition(f"{STOP_PREFIX} the Triton kernel unrunnable cannot run here")[2]
    assert (job.statuses, what in reason) == ([70], True), job.logs


def test_a_kernel_that_has_to_be_compiled_stops_by_name(run_program):
    job = run_program("triton_kernels.launch", "far", env={"TRITON_INTERPRET": "0"})
    assert (job.statuses, "unrunnable" in job.logs[0], "TRITON_INTERPRET" in job.logs[0]) == ([70], True, True)


def test_an_access_outside_the_gpus_memory_breaks_the_context(run_program):
    run_program("triton_kernels.launch", "far").assert_succeeded()
