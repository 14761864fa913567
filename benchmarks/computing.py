"""What a training step costs on simulated GPUs, against the same step on the CPU and Gloo.

Run under torchrun with `cpu` or the name of a variant, this file is that job.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

from benchmarks.runs import FAULTBOX
from benchmarks.table import Row, all_under, print_table

ROUNDS, RANKS, STEPS, WARM_UP = 3, 2, 40, 11  # DDP needs 11 steps before a capture.
LAYERS, WIDTH, BATCH, LENGTH, VOCABULARY = 4, 128, 8, 64, 1000
VARIANTS = {
    "plain": "A small transformer's step on simulated GPUs and NCCL",
    "expandable": "The same with expandable segments",
    "graph": "The same with expandable segments, and the whole step in a CUDA graph",
}


def _train(variant: str) -> None:
    if variant in ("expandable", "graph"):
        os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
    import torch
    import torch.distributed as dist
    from torch import nn

    device = "cpu" if variant == "cpu" else "cuda"
    if device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    if variant == "graph":
        torch.cuda.set_stream(torch.cuda.Stream())
    dist.init_process_group("nccl" if device == "cuda" else "gloo")
    layers = [nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, dropout=0, batch_first=True) for _ in range(LAYERS)]
    model = nn.Sequential(nn.Embedding(VOCABULARY, WIDTH), *layers, nn.Linear(WIDTH, VOCABULARY))
    model = nn.parallel.DistributedDataParallel(model.to(device))
    optimizer = torch.optim.AdamW(model.parameters(), capturable=variant == "graph")
    tokens = torch.randint(VOCABULARY, (BATCH, LENGTH), device=device)

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
        loss.backward()
        optimizer.step()
        return loss.detach()

    for _ in range(WARM_UP):
        step().item()
    graph = torch.cuda.CUDAGraph() if variant == "graph" else None
    if graph:
        with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
            loss = step()
    start, cpu_start = time.perf_counter(), time.process_time()
    for _ in range(STEPS):
        if graph:
            graph.replay()
        (loss if graph else step()).item()
    print(f"trained in {time.perf_counter() - start} s and {time.process_time() - cpu_start} s of CPU")
    del graph  # NCCL waits for its graphs to end.
    dist.destroy_process_group()


class _StepTime(NamedTuple):
    wall: float
    cpu: float


def _time_a_step(variant: str) -> _StepTime:
    prefix = [] if variant == "cpu" else [*FAULTBOX, "simulate", f"--gpus={RANKS}", "--collectives=nccl", "--"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [*prefix, *torchrun, f"--nproc-per-node={RANKS}", "-m", "benchmarks.computing", variant]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    output = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout
    ranks = re.findall(r"trained in ([\d.]+) s and ([\d.]+) s", output)
    return _StepTime(*(max(map(float, seconds)) / STEPS for seconds in zip(*ranks, strict=True)))


def _steps() -> Iterator[Row]:
    rounds = [{variant: _time_a_step(variant) for variant in ("cpu", *VARIANTS)} for _ in range(ROUNDS)]
    baseline = f"on the CPU and Gloo: {1000 * median(times['cpu'].wall for times in rounds):.0f} ms"
    for variant, work in VARIANTS.items():
        ratios = sorted(times[variant].wall / times["cpu"].wall for times in rounds)
        cpu_ratio = median(times[variant].cpu / times["cpu"].cpu for times in rounds)
        measured = f"{1000 * median(times[variant].wall for times in rounds):.0f} ms: {median(ratios):.2f}x"
        measured += f" (rounds from {ratios[0]:.2f}x to {ratios[-1]:.2f}x), {cpu_ratio:.2f}x the CPU time"
        yield Row(work, measured, baseline, "at most 1.2x", all_under(1.2, ratios))


def _first_build() -> Row:
    with tempfile.TemporaryDirectory() as cache:
        start, command = time.perf_counter(), [*FAULTBOX, "simulate", "--", "true"]
        subprocess.run(command, env=os.environ | {"XDG_CACHE_HOME": cache}, check=True, capture_output=True)
        seconds = time.perf_counter() - start
    return Row(
        "The first use of simulated GPUs, which compiles them", f"{seconds:.0f} s", "", "under 60 s", seconds < 60
    )


def run() -> list[Row]:
    return [*_steps(), _first_build()]


if __name__ == "__main__":
    _train(sys.argv[1]) if sys.argv[1:] else print_table(run())
