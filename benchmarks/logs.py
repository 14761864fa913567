"""How fast `faultbox diagnose` reads a 1 GB log, against ripgrep, and how fast it starts."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.table import Row, print_table

GIGABYTE = 10**9
MAX_MEGABYTES = 300
REPEATS = 3

ERROR_STRINGS = [
    "Watchdog caught collective operation timeout",
    "Address already in use",
    "EADDRINUSE",
    "no socket interface found",
    "Unable to find address for",
    "invalid device ordinal",
    "Duplicate GPU detected",
    "CUDA out of memory",
    "uncorrectable ECC error",
    "device-side assert triggered",
    "illegal memory access",
    "Connection closed by peer",
    "Connection reset by peer",
    "Got completion from peer",
    "cannot import name",
    "No module named",
    "undefined symbol",
    "No space left on device",
    "Segmentation fault",
    "failed (exitcode",
    "Detected mismatch between collectives",
    "Expected to have finished reduction",
    "clients joined",
    "death signal",
    "Traceback (most recent call last)",
]
OUT_OF_MEMORY = "[rank5]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.\n"


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: bytes

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.2f} s of CPU)"


def training_output(n: int) -> str:
    rank = n % 64
    return (
        f"gpu{rank // 8}:{4100 + rank}:{5200 + rank} [{rank % 8}] NCCL INFO AllReduce: opCount {n:x} sendbuff "
        f"0x7f{n * 2654435761 % 2**40:010x} count {n * 7919 % 10**7} datatype 7 op 0 root 0 [nranks=64]\n"
        f"[rank{rank}]: step {n} | loss {3 / (1 + n / 5000):.4f} | lr 3.0e-04 | {41000 + n % 977} tokens/s\n"
    )


def timeout_flood(n: int) -> str:
    return (
        f"[rank{n % 64}]:[E ProcessGroupNCCL.cpp:616] [Rank {n % 64}] Watchdog caught collective operation timeout: "
        f"WorkNCCL(SeqNum=9, OpType=ALLREDUCE, NumelIn=8, NumelOut=8, Timeout(ms)=600000) ran for {600000 + n} "
        "milliseconds before timing out.\n"
    )


def write_log(path: Path, block: str, middle: str) -> None:
    """The failure lies in the middle, where reading only the ends would miss it."""
    data = block.encode()
    with path.open("wb") as file:
        for half in (middle, ""):
            file.writelines([data] * (GIGABYTE // 2 // len(data)))
            file.write(half.encode())


def best_of(command: Sequence[str], repeats: int = REPEATS) -> Run:
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            assert process.stdout
            output = process.stdout.read()
            usage = os.wait4(process.pid, 0)[2]
        seconds, cpu_seconds = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
        runs.append(Run(seconds, cpu_seconds, usage.ru_maxrss / 1024, output))
    return min(runs, key=lambda run: run.cpu_seconds)


def diagnose(log: Path, kind: str) -> Run:
    result = best_of([sys.executable, "-m", "faultbox", "diagnose", str(log), "--format", "json"])
    kinds = {finding["kind"] for finding in json.loads(result.output)["findings"]}
    assert kind in kinds, f"{kind} was not found, only {kinds}"
    return result


def run() -> list[Row]:
    training = "".join(map(training_output, range(20_000)))
    logs = {
        "1 GB training log": (training, OUT_OF_MEMORY),
        "1 GB log in one line": (training.replace("\n", " "), OUT_OF_MEMORY.replace("\n", " ")),
        "1 GB log of one repeated error": ("".join(map(timeout_flood, range(20_000))), OUT_OF_MEMORY),
    }
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "job.log")
        for work, (block, middle) in logs.items():
            write_log(log, block, middle)
            ours = diagnose(log, "gpu-out-of-memory")
            theirs = best_of(["rg", "-c", "-F", *(f"-e{string}" for string in ERROR_STRINGS), str(log)])
            met = ours.cpu_seconds <= 1.5 * theirs.cpu_seconds and ours.megabytes < MAX_MEGABYTES
            measured = f"{ours}, {ours.megabytes:.0f} MB"
            baseline = f"`rg -c -F`, 25 strings: {theirs}"
            rows.append(
                Row(f"Diagnose a {work}", measured, baseline, f"1.5x its CPU time, under {MAX_MEGABYTES} MB", met)
            )

        log.write_text(OUT_OF_MEMORY)
        theirs = best_of([sys.executable, "-c", "import torch"])
        for work, ours in (
            ("Diagnose a small log", diagnose(log, "gpu-out-of-memory")),
            ("`faultbox --help`", best_of([sys.executable, "-m", "faultbox", "--help"])),
        ):
            rows.append(Row(work, str(ours), f"`import torch`: {theirs}", "a fifth", ours.seconds < theirs.seconds / 5))
    return rows


if __name__ == "__main__":
    print_table(run())
