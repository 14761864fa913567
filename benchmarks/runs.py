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
ON_NCCL = ["--backend=nccl", "--require=collectives=nccl"]
REPEATS, MORE = 3, 20
ONE_SKIPS = """
job: {nodes: NODES, ranks_per_node: 8}
faults: [{type: skip-collective, rank: 37, op: barrier, occurrence: 2}]
expect: [{kind: skipped-collective, ranks: [37]}]
"""
# A sitecustomize, with which the agents and their supervisors add their CPU time to a file as they end.
COUNT_AGENTS = """
import os, time, traceback

def count_and_exit(code, exit=os._exit):
    files = {os.path.basename(frame.f_code.co_filename) for frame, _ in traceback.walk_stack(None)}
    if "linux.py" in files and "agent.py" not in files:
        with open(os.path.join(os.path.dirname(__file__), "seconds"), "a") as file:
            print(time.process_time(), file=file)
    exit(code)

os._exit = count_and_exit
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


def passing(command: list[str], cwd: Path = ROOT) -> list[dict[str, Any]]:
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd)
    if done.returncode:
        raise RuntimeError(done.stderr.strip() or done.stdout)
    return list(json.loads(done.stdout)["scenarios"])


def _one_more(folder: Path, runtime: str, plain: float, target: int, on_nccl: bool = False) -> Row:
    backend = ON_NCCL if on_nccl else [ON_GLOO]

    def seconds(copies: int) -> float:
        arguments = ROOT / "scenarios/healthy.yaml", "--jobs=1", f"--repeat={copies}", *backend
        return _median_seconds(lambda: passing(run_command(folder, *arguments, runtime=runtime)))

    work = f"One more healthy 2x2 scenario{' on NCCL' if on_nccl else ''}, `{runtime}`"
    baseline = f"plain torchrun: {plain:.1f} s"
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


def _one_skips(folder: Path, ranks: int) -> list[str]:
    (folder / "large.yaml").write_text(ONE_SKIPS.replace("NODES", str(ranks // 8)))
    return run_command(folder, folder / "large.yaml", ON_GLOO)


def _sixty_four_ranks(folder: Path) -> Row:
    command = _one_skips(folder, 64)
    results: list[dict[str, Any]] = []
    seconds, gigabytes = _median_seconds(lambda: results.extend(passing(command))), _peak_gigabytes(command)
    job = median(result["seconds"] for result in results)
    work = "64 ranks on 8 nodes, one skipping, start-up included"
    measured = f"the right rank in {seconds:.1f} s (the job: {job:.1f} s), {gigabytes:.1f} GB"
    return Row(work, measured, "", "under 15 s and 4 GB", seconds < 15 and gigabytes < 4)


def _own_cpu_seconds(folder: Path, ranks: int) -> tuple[float, float]:
    """Of the command and its agents, and the wall time. Importing torch, launchers and ranks are the job's."""
    site = Path(tempfile.mkdtemp(dir=folder))
    (site / "sitecustomize.py").write_text(COUNT_AGENTS)
    start, environment = time.perf_counter(), os.environ | {"PYTHONPATH": str(site)}
    with psutil.Popen(_one_skips(folder, ranks), env=environment, stdout=subprocess.DEVNULL) as harness:
        os.waitid(os.P_PID, harness.pid, os.WEXITED | os.WNOWAIT)
        used = harness.cpu_times()
        if harness.wait():
            raise RuntimeError(f"the wrong answer for {ranks} ranks")
    agents = sum(map(float, (site / "seconds").read_text().split()))
    return used.user + used.system + agents, time.perf_counter() - start


def _many_ranks(folder: Path) -> Row:
    (few, _), (many, seconds) = (_own_cpu_seconds(folder, ranks) for ranks in (64, 256))
    measured = f"the right rank in {seconds:.0f} s, with {many:.1f} s of faultbox's own CPU: {many / few:.1f}x"
    baseline = f"64 ranks: {few:.1f} s of CPU"
    return Row("256 ranks on 32 nodes, one skipping", measured, baseline, "at most 4x the CPU", many <= 4 * few)


def run() -> list[Row]:
    plain = _median_seconds(_plain_torchrun)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        return [
            _one_more(folder, "namespaces", plain, target=15),
            _one_more(folder, "namespaces", plain, target=25, on_nccl=True),
            _one_more(folder, "docker", plain, target=4),
            _one_more(folder, "kubernetes", plain, target=1),
            _first_seven(folder, plain),
            _skip_to_verdict(folder),
            _sixty_four_ranks(folder),
            _many_ranks(folder),
        ]


if __name__ == "__main__":
    print_table(run())
