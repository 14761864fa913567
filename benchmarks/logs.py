"""How fast `faultbox diagnose` reads 1 GB logs of many shapes, against ripgrep, and how fast it starts."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from benchmarks.log_shapes import OUT_OF_MEMORY, SHAPES
from benchmarks.table import Row, print_table

GIGABYTE = 10**9
MAX_MEGABYTES = 300
REPEATS = 3
PARTS = 20  # A log is one part repeated, since writing it line by line would take longer than all the runs.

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


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: bytes

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.2f} s of CPU)"


def write_log(path: Path, shape: Callable[[int], str]) -> None:
    """The failure lies in the middle, where reading only the ends would miss it."""
    with tempfile.TemporaryFile() as part, path.open("wb") as file:
        steps = count(1)
        while part.tell() < GIGABYTE / PARTS:
            part.write(shape(next(steps)).encode())
        for number in range(PARTS):
            file.write(OUT_OF_MEMORY.encode() * (number == PARTS // 2))
            part.seek(0)
            shutil.copyfileobj(part, file)


def best_of(
    command: Sequence[str], cwd: Path | None = None, repeats: int = REPEATS, env: Mapping[str, str] | None = None
) -> Run:
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=cwd, env=env) as process:
            assert process.stdout
            output = process.stdout.read()
            usage = os.wait4(process.pid, 0)[2]
        seconds, cpu_seconds = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
        runs.append(Run(seconds, cpu_seconds, usage.ru_maxrss / 1024, output))
    return Run(min(run.seconds for run in runs), *min(runs, key=lambda run: run.cpu_seconds)[1:])


def diagnose(log: Path, kind: str) -> Run:
    result = best_of([sys.executable, "-m", "faultbox", "diagnose", str(log), "--format", "json"])
    kinds = {finding["kind"] for finding in json.loads(result.output)["findings"]}
    assert kind in kinds, f"{kind} was not found, only {kinds}"
    return result


def run() -> list[Row]:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "job.log")
        for name, shape in SHAPES.items():
            write_log(log, shape)
            ours = diagnose(log, "gpu-out-of-memory")
            theirs = best_of(["rg", "-c", "-F", *(f"-e{string}" for string in ERROR_STRINGS), str(log)])
            ratio = ours.cpu_seconds / theirs.cpu_seconds
            measured = f"{ours.cpu_seconds:.2f} s of CPU: {ratio:.2f}x, {ours.megabytes:.0f} MB"
            baseline, met = f"`rg`: {theirs.cpu_seconds:.2f} s", ratio <= 1.5 and ours.megabytes < MAX_MEGABYTES
            rows.append(Row(f"1 GB log: {name}", measured, baseline, f"1.5x, under {MAX_MEGABYTES} MB", met))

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
