"""Judge the NCCL dumps of a large job that hung, against torch's own `torchfrtrace`."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.table import Row, print_table

RANKS, ENTRIES, GROUP_SIZE = 256, 2000, 8
CULPRIT = 77
_STACK_DEPTH = 12


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s ({self.cpu_seconds:.1f} s of CPU), {self.megabytes:.0f} MB"


def _step(rank: int) -> list[tuple[str, str, int, int]]:
    """The op, group, input size and output size of each call in a step."""
    shard = str(1 + rank // GROUP_SIZE)
    layer = [("_all_gather_base", shard, 512, 512 * GROUP_SIZE), ("_reduce_scatter_base", shard, 512 * GROUP_SIZE, 512)]
    return [*layer * 4, ("all_reduce", "0", 4096, 4096), ("broadcast", "0", 1, 1)]


def _dump(rank: int, ranks: int) -> dict[str, Any]:
    """The culprit never makes the last call, and the others wait in it."""
    step = _step(rank)
    outer = [
        {"name": f"call{depth}", "filename": "/job/train.py", "line": 100 + depth} for depth in range(_STACK_DEPTH)
    ]
    inner = [{"name": "step", "filename": "/job/model.py", "line": line} for line in range(len(step))]
    first = rank - rank % GROUP_SIZE
    groups = {"0": ("default_pg", range(ranks)), step[0][1]: ("shard", range(first, first + GROUP_SIZE))}
    counts = dict.fromkeys(groups, 0)
    entries = []
    for record in range(ENTRIES - (rank == CULPRIT)):
        op, group, size_in, size_out = step[record % len(step)]
        counts[group] += 1
        done, now = record < ENTRIES - 1, 1_700_000_000 * 10**9 + record * 10**6 + rank
        entries.append(
            {
                "frames": [inner[record % len(step)], *outer],
                "record_id": record,
                "pg_id": int(group != "0"),
                "process_group": (group, groups[group][0]),
                "thread_name": "python",
                "thread_id": "1",
                "collective_seq_id": counts[group],
                "p2p_seq_id": 0,
                "op_id": counts[group],
                "profiling_name": sys.intern(f"nccl:{op}"),
                "time_created_ns": now,
                "input_sizes": [[size_in]],
                "input_dtypes": ["Float"],
                "output_sizes": [[size_out]],
                "output_dtypes": ["Float"],
                "state": "completed" if done else "scheduled",
                "time_discovered_started_ns": None,
                "time_discovered_completed_ns": now + 10**5 if done else None,
                "retired": done,
                "timeout_ms": 600_000,
                "is_p2p": False,
            }
        )
    config = {
        name: {"name": name, "desc": desc, "ranks": str(list(members))} for name, (desc, members) in groups.items()
    }
    return {"version": "2.10", "pg_config": config, "pg_status": {}, "entries": entries}


def write_dumps(folder: Path, ranks: int) -> None:
    for rank in range(ranks):
        (folder / f"trace_{rank}").write_bytes(pickle.dumps(_dump(rank, ranks), protocol=2))


def _measure(*command: str) -> Usage:
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, "-m", *command], stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        seconds = time.perf_counter() - start
        output.seek(0)
        if process.returncode not in (0, 1):
            raise RuntimeError(f"{command[0]} ended with {process.returncode}")
        return Usage(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read())


def _diagnose(folder: str) -> Usage:
    usage = _measure("faultbox", "diagnose", folder, "--format", "json")
    blamed = [finding["ranks"] for finding in json.loads(usage.output)["findings"]]
    if blamed != [[CULPRIT]]:
        raise RuntimeError(f"faultbox blamed {blamed}, not rank {CULPRIT}")
    return usage


def run() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        write_dumps(Path(folder), RANKS)
        ours = _diagnose(folder)
        theirs = _measure("torch.distributed.flight_recorder.fr_trace", folder, "--prefix", "trace_")
        write_dumps(Path(folder), 10 * RANKS)
        large = _diagnose(folder)
    return [
        Row(
            f"NCCL dumps of {RANKS} ranks, {ENTRIES:,} entries each",
            str(ours),
            f"`torchfrtrace`: {theirs}",
            "a twentieth of the time",
            ours.seconds <= theirs.seconds / 20,
        ),
        Row(
            f"The same with {10 * RANKS:,} ranks",
            str(large),
            f"ten times the above: {10 * ours.seconds:.1f} s, {10 * ours.megabytes:.0f} MB",
            "no worse than linear",
            large.seconds <= 10 * ours.seconds and large.megabytes <= 10 * ours.megabytes,
        ),
    ]


if __name__ == "__main__":
    print_table(run())
