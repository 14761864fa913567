"""Devices are counted, chosen and filled as with CUDA, and the errors are torch's own."""

import re

import pytest

from faultbox.node.simulation import STOP_PREFIX


@pytest.mark.parametrize(
    ("visible", "gpus"),
    [
        (None, [0, 1, 2]),
        ("2,0", [2, 0]),
        ("1,7,0", [1]),
        ("0,-1,1", [0]),
        ("1,1", []),
        ("", []),
        ("none", []),
        (f"GPU-00000000-0000-0000-0000-{3:012}", [2]),
    ],
)
def test_cuda_and_nvml_agree_on_the_visible_devices(run_program, visible, gpus):
    job = run_program("devices.list_devices", gpus=3, env={} if visible is None else {"CUDA_VISIBLE_DEVICES": visible})
    assert job.logs == [f"{gpus}\n"]


@pytest.mark.parametrize(
    ("visible", "error"), [("0", "CUDA error: invalid device ordinal"), ("", "No CUDA GPUs are available")]
)
def test_a_hidden_device_cannot_be_selected(run_program, visible, error):
    job = run_program("devices.select", "1", gpus=2, env={"CUDA_VISIBLE_DEVICES": visible})
    assert job.statuses == [1]
    assert error in job.logs[0]


def test_memory_is_returned_when_freed_and_runs_out(run_program):
    job = run_program("devices.allocate", "60", "60", "100", memory_mib=64)
    assert job.logs[0].startswith("allocated 60\nallocated 60\n")
    assert "OutOfMemoryError: CUDA out of memory. Tried to allocate 100.00 MiB" in job.logs[0]
    assert "GPU 0 has a total capacity of 64.00 MiB" in job.logs[0]


def test_copies_move_real_bytes(run_program):
    run_program("devices.copy_between_streams_and_devices", gpus=2).assert_succeeded()


@pytest.mark.parametrize(
    ("library", "call", "remedy"),
    [
        ("", "cudnnCreate", "plain PyTorch"),
        ("", "cublasCreate_v2", "plain PyTorch"),
        ("libcuda.so.1", "cuMemAlloc_v2", "avoid it"),
        ("", "ncclMemAlloc", "unset TORCH_NCCL_"),
        ("", "cudaMallocAsync", "PYTORCH_CUDA_ALLOC_CONF"),
    ],
)
def test_what_is_not_implemented_stops_in_the_stand_ins_own_words(run_program, library, call, remedy):
    job = run_program("devices.call", library, call)
    assert job.statuses == [70]
    assert re.fullmatch(f"\n{STOP_PREFIX} {call} is not implemented; .*{remedy}.*, or use a real GPU\n", job.logs[0])


def test_each_gpu_has_a_uuid_of_its_own_whatever_its_ordinal(run_program):
    every = run_program("devices.list_uuids", gpus=3).logs[0].split()
    reordered = run_program("devices.list_uuids", gpus=3, env={"CUDA_VISIBLE_DEVICES": "2,0"}).logs[0].split()
    assert (len(set(every)), reordered) == (3, [every[2], every[0]])
