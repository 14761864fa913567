"""NVML and nvidia-smi tell what CUDA tells."""

import os
import subprocess

import pytest

from faultbox.gpu import standin
from faultbox.node.simulation import STOP_PREFIX

UUID = "GPU-00000000-0000-0000-0000-00000000000"


@pytest.fixture
def nvidia_smi(stand_in, tmp_path):
    def run(arguments, gpus=2):
        variables = standin.preload_variables(stand_in / standin.LIBRARY) | standin.node_variables(gpus, str(tmp_path))
        command = [stand_in / "nvidia-smi", *arguments.split()]
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        return done.returncode, (done.stdout + done.stderr).strip().splitlines()

    return run


def test_pynvml_agrees_with_cuda(run_program):
    run_program("monitoring.agree", gpus=2, env={"CUDA_VISIBLE_DEVICES": "1"}).assert_succeeded()


def test_a_call_that_nvml_lacks_stops_by_name(run_program):
    job = run_program("monitoring.call_what_is_missing")
    assert job.statuses == [70]
    assert f"{STOP_PREFIX} nvmlUnitGetCount is not implemented" in job.logs[0]


@pytest.mark.parametrize(
    ("arguments", "code", "lines"),
    [
        ("-L", 0, [f"GPU 0: Simulated GPU (UUID: {UUID}1)", f"GPU 1: Simulated GPU (UUID: {UUID}2)"]),
        ("--query-gpu=index,memory.total --format=csv", 0, ["index, memory.total [MiB]", "0, 1024 MiB", "1, 1024 MiB"]),
        (
            f"--id={UUID}2 --query-gpu=pci.bus_id,memory.free,compute_cap,fan.speed --format=csv,noheader,nounits",
            0,
            ["000000FB:02:00.0, 1024, 9.0, [N/A]"],
        ),
        ("--query-compute-apps=pid --format=csv,noheader", 0, []),
        ("--query-gpu=colour --format=csv", 2, ['Field "colour" is not a valid field to query.']),
        ("-i 2", 6, ["No devices were found"]),
    ],
)
def test_nvidia_smi_answers_queries(nvidia_smi, arguments, code, lines):
    assert nvidia_smi(arguments) == (code, lines)


def test_nvidia_smi_stops_by_name_at_what_it_lacks(nvidia_smi):
    code, (line,) = nvidia_smi("--gpu-reset")
    assert (code, line.startswith(f"{STOP_PREFIX} `nvidia-smi --gpu-reset` is not implemented")) == (70, True)


def test_nvidia_smi_shows_no_nvlink(nvidia_smi):
    assert nvidia_smi("topo -m")[1][1:3] == ["GPU0\t X \tSYS", "GPU1\tSYS\t X "]


def test_nvidia_smi_sees_another_processes_memory(run_program, stand_in):
    pid, *lines = run_program("monitoring.ask_nvidia_smi", str(stand_in / "nvidia-smi"), gpus=2).logs[0].splitlines()
    assert lines[:5] == ["memory.used [MiB]", "0 MiB", "20 MiB", "pid, used_gpu_memory [MiB]", f"{pid}, 20 MiB"]
    table = [line for line in lines[6:] if line]
    assert {len(line) for line in table} == {91}
    assert "20MiB /   1024MiB" in "".join(table)
    assert table[-2].split()[1:5] == ["1", "N/A", "N/A", pid]
