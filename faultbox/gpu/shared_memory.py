"""How much of /dev/shm NCCL takes. Docker gives a container only 64 MB."""

import shutil
from pathlib import Path

_MIB_FOR_EACH_RANK = 70  # In each of its communicators.


def needed_mib(ranks: int, workload: str | None = None) -> int:
    communicators = 3 if workload == "pipeline" else 1
    return _MIB_FOR_EACH_RANK * ranks * communicators


def free_mib() -> int:
    return shutil.disk_usage("/dev/shm").free >> 20 if Path("/dev/shm").is_dir() else 0


def shortage(free: int | None, needed: int) -> str | None:
    if free is None or free >= needed:
        return None
    remedy = "give the container more, with --shm-size or a memory emptyDir"
    return f"/dev/shm has {free} MiB free, and NCCL takes about {_MIB_FOR_EACH_RANK} for each rank; {remedy}"
