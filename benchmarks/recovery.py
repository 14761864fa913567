"""Six jobs that lose a rank, under faultbox and under plain torchrun with a real `kill`: for how long each is down."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from benchmarks.runs import FAULTBOX, REPEATS, ROOT, run_command
from benchmarks.table import Row, all_under, print_table

SCRIPTS, KILL_IN_STEP = ROOT / "tests/scenarios/recovery", 7


class ResumingJob(NamedTuple):
    args: Sequence[str] = ()
    backend: str = "gloo"
    rendezvous: str = "static"
    env: Mapping[str, str] = {}


class PlainRun(NamedTuple):
    learnt: str | None  # Its final weights, if it ended well.
    downtime: float | None


JOBS = {
    "resumes on Gloo": ResumingJob(),
    "resumes on NCCL": ResumingJob(backend="nccl"),
    "gets a new store from c10d": ResumingJob(
        ["--plain-store"], rendezvous="c10d", env={"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}
    ),
    "forgets its optimizer": ResumingJob(["--forget=optimizer"]),
    "forgets its average": ResumingJob(["--forget=average"]),
    # On Gloo, chance decides which of two ranks dials the other. NCCL would try for a minute.
    "keeps the stale store": ResumingJob(["--plain-store"], "nccl", env={"NCCL_SOCKET_RETRY_CNT": "3"}),
}


def under_plain_torchrun(job: ResumingJob, *, killed: bool = True, late_seconds: float = 0) -> PlainRun:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    gpus = [*FAULTBOX, "simulate", "--gpus=2", "--collectives=nccl", "--"] if job.backend == "nccl" else []
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--max-restarts=1"]
    launcher += [f"--rdzv-backend={job.rendezvous}", f"--rdzv-endpoint=127.0.0.1:{port}", "--local-addr=127.0.0.1"]
    variables = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": "", **job.env}
    variables |= {"KILL_IN_STEP": str(KILL_IN_STEP if killed else 0), "LATE_SECONDS": str(late_seconds)}
    command = [*gpus, *launcher, str(SCRIPTS / "killed_once.py"), str(SCRIPTS / "stateful.py"), *job.args]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "checkpoints").mkdir()
        if subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True).returncode:
            return PlainRun(None, None)
        ends: dict[str, list[float]] = {}
        for attempt, at in map(str.split, Path(folder, "steps").read_text().splitlines()):
            ends.setdefault(attempt, []).append(float(at))
        return PlainRun(Path(folder, "result").read_text(), ends["1"][0] - ends["0"][-1] if killed else None)


def under_faultbox(job: ResumingJob, **recovery: object) -> dict[str, Any]:
    keys = {"script": str(SCRIPTS / "stateful.py"), "max_restarts": 1, "shared": ["checkpoints"], **job._asdict()}
    faults = [{"type": "kill-rank", "rank": 1, "step": KILL_IN_STEP}]
    with tempfile.TemporaryDirectory() as folder:
        scenario = Path(folder, "job.yaml")
        scenario.write_text(json.dumps({"job": keys, "faults": faults, "expect": [], "recovery": recovery}))
        done = subprocess.run(run_command(Path(folder), scenario), capture_output=True, text=True)
    return dict(json.loads(done.stdout)["scenarios"][0])


def run() -> Iterator[Row]:
    for name, job in JOBS.items():
        pairs = []
        for _ in range(REPEATS):
            figures = under_faultbox(job, downtime_seconds={"at_least": 0})["recovery"]
            # Without the race, the stale store would let the job through by chance.
            late_seconds = 0 if figures["downtime_seconds"] else 2
            pairs.append((figures["downtime_seconds"], under_plain_torchrun(job, late_seconds=late_seconds).downtime))
        work = f"Downtime of a job that {name}"
        if timed := [(ours, plain) for ours, plain in pairs if ours and plain]:
            ours, plain = map(median, zip(*timed, strict=True))
            is_near = all_under(0.25, (abs(ours / plain - 1) for ours, plain in timed))
            measured = f"{ours:.1f} s: {ours / plain - 1:+.0%}"
            yield Row(work, measured, f"plain torchrun: {plain:.1f} s", "within 25%", is_near)
        else:
            ours, plain = ("comes back" if any(side) else "never comes back" for side in zip(*pairs, strict=True))
            yield Row(work, ours, f"plain torchrun: {plain}", "the same", ours == plain)


if __name__ == "__main__":
    print_table(run())
