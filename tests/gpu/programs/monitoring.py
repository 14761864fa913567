"""Programs that look at the GPUs, as health checks and loggers do."""

import os
import subprocess

import pynvml
import torch


def agree():
    """GPU 1 is this process's device 0."""
    kept = torch.empty(20 << 20, dtype=torch.uint8, device="cuda")
    card = torch.cuda.get_device_properties(kept.device)
    pynvml.nvmlInit()
    gpu = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{card.uuid}")
    assert (pynvml.nvmlDeviceGetCount(), pynvml.nvmlDeviceGetIndex(gpu)) == (2, 1)
    assert pynvml.nvmlDeviceGetName(gpu) == card.name
    for version in (None, pynvml.nvmlMemory_v2):
        memory = pynvml.nvmlDeviceGetMemoryInfo(gpu, version)
        assert (memory.free, memory.total, memory.used) == (*torch.cuda.mem_get_info(), 20 << 20)
    (process,) = pynvml.nvmlDeviceGetComputeRunningProcesses(gpu)
    assert (process.pid, process.usedGpuMemory) == (os.getpid(), torch.cuda.device_memory_used())
    assert card.clock_rate == torch.cuda.clock_rate() * 1000
    assert card.memory_clock_rate == pynvml.nvmlDeviceGetMaxClockInfo(gpu, pynvml.NVML_CLOCK_MEM) * 1000
    assert min(card.memory_bus_width, card.L2_cache_size, torch.cuda.temperature(), torch.cuda.power_draw()) > 0
    assert torch.cuda.utilization() == pynvml.nvmlDeviceGetTotalEccErrors(gpu, 1, 0) == 0
    words = pynvml.nvmlDeviceGetCpuAffinity(gpu, 16)
    assert {core for core in range(1024) if words[core // 64] >> core % 64 & 1} == os.sched_getaffinity(0)
    (action,) = pynvml.nvmlDeviceGetFieldValues(gpu, [pynvml.NVML_FI_DEV_GET_GPU_RECOVERY_ACTION])
    assert (action.nvmlReturn, action.value.uiVal) == (0, pynvml.NVML_GPU_RECOVERY_ACTION_NONE)


def ask_nvidia_smi(program):
    kept = torch.empty(20 << 20, dtype=torch.uint8, device="cuda:1")
    print(os.getpid(), flush=True)
    for arguments in (["--query-gpu=memory.used"], ["--query-compute-apps=pid,used_memory"], []):
        subprocess.run([program, *arguments], check=True)
    del kept


def call_what_is_missing():
    pynvml.nvmlInit()
    pynvml.nvmlUnitGetCount()
