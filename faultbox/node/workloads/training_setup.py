"""What the training scripts share: start-up, model, data, logging and checkpoints."""

from __future__ import annotations

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

BATCH_ROWS = 8
LOADER_BATCH_BYTES = 4 << 20
DATASET_ROWS = 1 << 19  # Their order, at eight bytes a row, makes a checkpoint 4 MB.


def start(args: argparse.Namespace) -> torch.device:
    """Import the extras, pick this rank's device and join the process group."""
    for statement in args.imports:
        exec(statement, {})
    if args.build_extension:
        build_extension()
    if args.noisy:
        use_legacy_settings()
    if args.backend == "gloo":
        dist.init_process_group("gloo", **keys_of_this_attempt())
        return torch.device("cpu")
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
    dist.init_process_group("nccl", device_id=device, **keys_of_this_attempt())
    return device


def keys_of_this_attempt() -> dict[str, Any]:
    """The static rendezvous keeps one store through all restarts, with the dead ranks' addresses in it."""
    attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
    if attempt == "0" or os.environ.get("TORCHELASTIC_USE_AGENT_STORE") != "True":
        return {}
    store, rank, world_size = next(dist.rendezvous("env://"))
    return {"store": dist.PrefixStore(f"attempt{attempt}", store), "rank": rank, "world_size": world_size}


def build_extension() -> None:
    """As Megatron builds its data helpers, and Triton its launcher."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "helpers.c")
        source.write_text("#include <math.h>\nfloat swish(float x) { return x / (1 + expf(-x)); }\n")
        subprocess.run(["cc", "-shared", "-fPIC", str(source), "-o", f"{folder}/helpers.so"], check=True)


def use_legacy_settings() -> None:
    """Habits of an ageing code base. Each draws a complaint, and none does harm."""
    os.environ.setdefault("NCCL_ASYNC_ERROR_HANDLING", "1")
    with contextlib.suppress(AttributeError):  # A later torch may drop these spellings.
        torch.cuda.amp.GradScaler(enabled=False)
        torch.empty(1).storage()
        _ = dist.reduce_op.SUM
    try:
        import fused_optimizer_kernels  # type: ignore[import-not-found]  # noqa: F401
    except ImportError:
        print(f"{traceback.format_exc()}Fused kernels are not installed; using the plain optimizer.", file=sys.stderr)


def build_model(width: int, device: torch.device) -> torch.nn.Sequential:
    torch.manual_seed(0)
    layers = [torch.nn.Linear(width, width), torch.nn.ReLU(), torch.nn.Linear(width, width)]
    return torch.nn.Sequential(*layers).to(device)


class RandomBatches:
    """A dataset whose items are whole batches."""

    def __init__(self, steps: range, rows: int, width: int) -> None:
        self.steps = steps
        self.shape = (rows, width)
        self.rank = dist.get_rank()

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, index: int) -> torch.Tensor:
        return torch.randn(self.shape, generator=torch.Generator().manual_seed(self.steps[index] << 12 | self.rank))


def batches(args: argparse.Namespace, device: torch.device, done: int = 0) -> Iterator[torch.Tensor]:
    """One batch for each step, on the device."""
    rows = max(BATCH_ROWS, LOADER_BATCH_BYTES // (4 * args.width)) if args.loader_workers else BATCH_ROWS
    dataset = RandomBatches(range(done, args.steps), rows, args.width)
    for batch in torch.utils.data.DataLoader(dataset, batch_size=None, num_workers=args.loader_workers):
        yield batch.to(device)


def exchange_metrics(loss: torch.Tensor) -> None:
    """Total the loss, agree on rank 0's total, and collect each rank's own."""
    own = loss.detach().repeat(4)
    total = own.clone()
    dist.all_reduce(total)
    dist.broadcast(total, src=0)
    dist.all_gather([torch.empty_like(own) for _ in range(dist.get_world_size())], own)


def save_checkpoint(model: torch.nn.Module, step: int) -> None:
    """Each node keeps its own copy, written by its first rank. Ranks that share a GPU all have LOCAL_RANK 0."""
    if dist.get_rank() % int(os.environ.get("LOCAL_WORLD_SIZE", dist.get_world_size())) == 0:
        state = {"step": step, "model": model.state_dict(), "data_order": torch.arange(DATASET_ROWS)}
        torch.save(state, f"checkpoint-rank{dist.get_rank()}-step{step}.pt")


def check_loss(args: argparse.Namespace, loss: torch.Tensor) -> None:
    if args.check_loss and not loss.isfinite():
        raise FloatingPointError(f"the loss is {loss.item()}")


def log_step(step: int, args: argparse.Namespace, **values: torch.Tensor) -> None:
    readings = " ".join(f"{name} {value.item():.4g}" for name, value in values.items())
    # One write, so that ranks which share a terminal do not split each other's lines.
    sys.stdout.write(f"rank {dist.get_rank()} step {step}/{args.steps} {readings}\n")
    if args.log_file:
        with open(f"metrics-rank{dist.get_rank()}.txt", "a") as file:
            file.write(f"{readings}\n")
