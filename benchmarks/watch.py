"""What `faultbox watch` costs a healthy DDP job: on each step, and once at its start and end.

Run with `--train` under torchrun, this file is that job.
"""

import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from statistics import median
from typing import NamedTuple

import psutil

from benchmarks.table import Row, all_under, print_table

PAIRS, RANKS, WIDTH = 3, 2, 512
STEPS, TINY_STEPS = 300, 1000


class Cost(NamedTuple):
    """Seconds of CPU for a step, of all ranks together. Each part is counted by itself, which keeps the noise out."""

    step: float  # Of the ranks' processes.
    beside: float  # Of their further Python threads, and of the process that started torchrun.
    tiny_step: float  # Of their main threads, in a step with the same calls and next to no arithmetic.
    rest: float  # Wall time of all but the steps: starting, importing and exiting.


def _stepper(width: int) -> Callable[[int], None]:
    import torch

    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(width, width))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    batch = torch.randn(2 * width, width)

    def take_steps(count: int) -> None:
        for step in range(count):
            optimizer.zero_grad()
            loss = model(batch).square().mean()
            loss.backward()
            optimizer.step()
            torch.distributed.barrier()
            print(f"step {step} loss {loss.item():.4f}")

    take_steps(20)
    return take_steps


def _cpu_beside() -> float:
    threads = [thread for thread in threading.enumerate() if thread is not threading.main_thread()]
    starter = psutil.Process(os.getppid()).parent()
    watching = sum(starter.cpu_times()[:2]) / RANKS if "watch" in starter.cmdline() else 0
    return watching + sum(time.clock_gettime(time.pthread_getcpuclockid(thread.ident)) for thread in threads)


def _train() -> None:
    import torch.distributed as dist

    dist.init_process_group("gloo")
    real, tiny = _stepper(WIDTH), _stepper(1)
    start, cpu, beside = time.perf_counter(), time.process_time(), _cpu_beside()
    real(STEPS)
    step, beside, cpu = (time.process_time() - cpu) / STEPS, (_cpu_beside() - beside) / STEPS, time.thread_time()
    tiny(TINY_STEPS)
    os.write(
        1, f"\ncost {step} {beside} {(time.thread_time() - cpu) / TINY_STEPS} {time.perf_counter() - start}\n".encode()
    )
    del real, tiny
    dist.destroy_process_group()


def _cost(prefix: list[str]) -> Cost:
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [*prefix, *torchrun, f"--nproc-per-node={RANKS}", "-m", "benchmarks.watch", "--train"]
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
    start = time.perf_counter()
    output = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout
    whole = time.perf_counter() - start
    *parts, training = zip(*(map(float, line.split()) for line in re.findall(r"(?m)^cost (.*)", output)), strict=True)
    return Cost(*map(sum, parts), whole - max(training))


def run() -> list[Row]:
    plain: list[Cost] = []
    watched: list[Cost] = []
    with tempfile.TemporaryDirectory() as out:
        turns = [(plain, []), (watched, [sys.executable, "-m", "faultbox", "watch", "--out", out, "--"])]
        for pair in range(PAIRS):
            for costs, prefix in turns[:: -1 if pair % 2 else 1]:  # So that drift favours neither.
                costs.append(_cost(prefix))
    pairs, step = list(zip(watched, plain, strict=True)), median(cost.step for cost in plain)
    added = sorted(ours.beside - theirs.beside + ours.tiny_step - theirs.tiny_step for ours, theirs in pairs)
    low, middle, high = (seconds / step for seconds in (added[0], median(added), added[-1]))
    rest, plain_rest = (median(cost.rest for cost in costs) for costs in (watched, plain))
    return [
        Row(
            f"A DDP step under `watch`, {RANKS} ranks on Gloo",
            f"{1000 * median(added):.2f} ms more of CPU: {middle:+.2%} (pairs from {low:+.2%} to {high:+.2%})",
            f"unwatched: {1000 * step:.1f} ms of CPU",
            "under 1% more",
            all_under(0.01, (low, high)),
        ),
        Row(
            "Starting and ending that job",
            f"{rest:.1f} s",
            f"unwatched: {plain_rest:.1f} s",
            "under 2% of a one-minute job",
            all_under(0.02 * 60, (ours.rest - theirs.rest for ours, theirs in pairs)),
        ),
    ]


if __name__ == "__main__":
    _train() if "--train" in sys.argv else print_table(run())
