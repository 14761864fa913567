"""How fast scenarios run, against the same training under plain torchrun."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from benchmarks.table import Row, print_table

ROOT = Path(__file__).resolve().parent.parent
FAULTBOX = [sys.executable, "-m", "faultbox"]
ON_GLOO = "--backend=gloo"  # As the baseline is.
REPEATS, MORE = 3, 20
SIXTY_FOUR_RANKS = """
job: {nodes: 8, ranks_per_node: 8}
faults: [{type: skip-collective, rank: 37, op: barrier, occurrence: 2}]
expect: [{kind: skipped-collective, ranks: [37]}]
"""


def _median_seconds(work: Callable[[], object]) -> float:
    timings = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        work()
        timings.append(time.perf_counter() - start)
    return median(timings)


def _plain_torchrun() -> None:
    """The built-in workload on two launchers of two ranks, with nothing of faultbox around it."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=2"]
    command += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    workload = ROOT / "faultbox/node/workloads/ddp.py"
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    launchers = [
        subprocess.Popen([*command, f"--node-rank={node}", workload], env=environment, stdout=subprocess.DEVNULL)
        for node in range(2)
    ]
    if [launcher.wait() for launcher in launchers] != [0, 0]:
        raise RuntimeError("the plain torchrun job failed")


def run_command(folder: Path, *arguments: object, runtime: str = "namespaces") -> list[str]:
    options = [f"--runtime={runtime}", "--gpus=none", "--strict", f"--out={folder / 'out'}", "--format=json"]
    return [*FAULTBOX, "run", *map(str, arguments), *options]


def passing(command: list[str]) -> list[dict[str, Any]]:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr.strip())
    return list(json.loads(done.stdout)["scenarios"])


def _one_more(folder: Path, runtime: str, plain: float, target: int) -> Row:
    def seconds(copies: int) -> float:
        arguments = ROOT / "scenarios/healthy.yaml", "--jobs=1", f"--repeat={copies}", ON_GLOO
        return _median_seconds(lambda: passing(run_command(folder, *arguments, runtime=runtime)))

    work, baseline = f"One more healthy 2x2 scenario, `{runtime}`", f"plain torchrun: {plain:.1f} s"
    try:
        if runtime == "kubernetes" and "FAULTBOX_POD_IMAGE" not in os.environ:  # Nor is a cluster then touched.
            raise RuntimeError("FAULTBOX_POD_IMAGE is not set")
        each = (seconds(1 + MORE) - seconds(1)) / MORE
    except (
        RuntimeError
    ) as error:  # Most often there is no engine or cluster, and the other rows are still worth having.
        return Row(work, f"not measured: {str(error).splitlines()[-1]}", baseline, f"{target}x faster", False)
    return Row(work, f"{each:.2f} s: {plain / each:.1f}x faster", baseline, f"{target}x faster", plain / each >= target)


def _first_seven(folder: Path, plain: float) -> Row:
    seconds = _median_seconds(
        lambda: passing(run_command(folder, *sorted(ROOT.glob("scenarios/*.yaml")), "--collectives=stand-in"))
    )
    work, measured = (
        "The seven top-level scenarios without NCCL, start-up included",
        f"{seconds:.1f} s: {seconds / plain:.2f}x",
    )
    return Row(work, measured, f"plain torchrun: {plain:.1f} s", "under 2x", seconds < 2 * plain)


def _skip_to_verdict(folder: Path) -> Row:
    delays = []
    for _ in range(REPEATS):
        (result,) = passing(run_command(folder, ROOT / "scenarios/skipped-barrier.yaml", ON_GLOO))
        (injection,) = json.loads(Path(result["bundle"], "injection.json").read_text())
        delays.append(Path(result["bundle"], "bundle.json").stat().st_mtime - injection["at"])
    return Row("From a skipped barrier to its verdict", f"{median(delays):.1f} s", "", "under 3 s", median(delays) < 3)


def _peak_gigabytes(command: list[str]) -> float:
    """Reading PSS is slow enough to disturb the job, so this run is not timed."""
    harness, peak = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), 0
    while harness.poll() is None:
        total = 0
        for process in [harness, *harness.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                total += process.memory_full_info().pss
        peak = max(peak, total)
        time.sleep(0.2)
    return peak / 1e9


def _sixty_four_ranks(folder: Path) -> Row:
    (folder / "large.yaml").write_text(SIXTY_FOUR_RANKS)
    command = run_command(folder, folder / "large.yaml")
    results: list[dict[str, Any]] = []
    seconds, gigabytes = _median_seconds(lambda: results.extend(passing(command))), _peak_gigabytes(command)
    job = median(result["seconds"] for result in results)
    work = "64 ranks on 8 nodes, one skipping, start-up included"
    measured = f"the right rank in {seconds:.1f} s (the job: {job:.1f} s), {gigabytes:.1f} GB"
    return Row(work, measured, "", "under 15 s and 4 GB", seconds < 15 and gigabytes < 4)


def run() -> list[Row]:
    plain = _median_seconds(_plain_torchrun)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        return [
            _one_more(folder, "namespaces", plain, target=15),
            _one_more(folder, "docker", plain, target=4),
            _one_more(folder, "kubernetes", plain, target=1),
            _first_seven(folder, plain),
            _skip_to_verdict(folder),
            _sixty_four_ranks(folder),
        ]


if __name__ == "__main__":
    print_table(run())
