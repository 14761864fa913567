"""Long logs of the shapes that jobs print. Each function gives the output of one step of 64 ranks."""

import json
import random
from collections.abc import Callable

RANKS = range(64)
OUT_OF_MEMORY = "[rank5]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.\n"

_SYLLABLES = [consonant + vowel for consonant in "ghjklmnprstvwz" for vowel in "iouy"]


def _clock(step: int, rank: int) -> str:
    return f"{step // 3600 % 24:02}:{step // 60 % 60:02}:{step % 60:02}.{(step * 7919 + rank * 104729) % 10**6:06}"


def _progress(step: int, rank: int) -> str:
    return f"step {step} | loss {3 / (1 + step / 5000) + rank / 977:.4f} | lr 3.0e-04 | {41000 + step % 977} tokens/s"


def _nccl(rank: int) -> str:
    return f"gpu{rank // 8}:{4100 + rank}:{5200 + rank} [{rank % 8}] NCCL INFO"


def steps(step: int) -> str:
    return "".join(f"[rank{rank}]: {_progress(step, rank)}\n" for rank in RANKS)


def traced_calls(step: int) -> str:
    calls = (
        f"{_nccl(rank)} AllReduce: opCount {step:x} sendbuff 0x7f{(step * 64 + rank) * 2654435761 % 2**40:010x} "
        f"count {step * 7919 % 10**7} datatype 7 op 0 root 0 comm 0x55d0{rank * 40503:08x} [nranks=64]\n"
        for rank in RANKS
    )
    return "".join(calls) + steps(step)


def one_line(step: int) -> str:
    return traced_calls(step).replace("\n", " ")


def progress_bars(step: int) -> str:
    bars = (
        f"\rEpoch {step}: {100 * done // 64:3}%|{'█' * (done // 6):10}| {done}/64 "
        f"[00:{done % 60:02}<00:{(64 - done) % 60:02}, {1 + step * done % 97 / 100:.2f}it/s, loss={3 / (1 + step):.3f}]"
        for done in range(65)
    )
    return "".join(bars) + f"\nSaving checkpoint to /data/run/checkpoint-{step}\n"


def host_prefixes(step: int) -> str:
    notes = ["WARNING: failed to read a sample, retrying"] * (step % 4 == 0)
    return "".join(
        f"gpu-node-{rank // 8:03}: [default{rank % 8}]:[2025-01-02 {_clock(step, rank)}] [rank {rank}] {message}\n"
        for message in (_progress(step, 0), *notes)
        for rank in RANKS
    )


def json_lines(step: int) -> str:
    rows = (
        {
            "time": f"2025-01-02T{_clock(step, rank)}Z",
            "pod": f"job-{rank // 8}",
            "message": f"[rank{rank}]: step {step} loss {3 / (1 + step / 5000) + rank / 977}",
            "world_size": 64,
            "error": None,
        }
        for rank in RANKS
    )
    return "".join(f"{json.dumps(row)}\n" for row in rows)


def warning_bursts(step: int) -> str:
    warnings = (
        f"{rank}: /opt/site-packages/torch/utils/checkpoint.py:295: FutureWarning: `torch.cpu.amp.autocast(args...)` "
        f"is deprecated.\n{rank}:   with torch.enable_grad():\n"
        for rank in RANKS
    )
    return "".join(warnings) + steps(step)


def nccl_bursts(step: int) -> str:
    messages = [
        "NCCL_SOCKET_IFNAME set by environment to eth0",
        "Bootstrap : Using eth0:10.0.0.{node}<0>",
        "NET/Plugin : dlerror=libnccl-net.so: cannot open shared object file: No such file or directory",
        "NET/Plugin : No plugin found, using internal implementation",
        "NET/Socket : Using [0]eth0:10.0.0.{node}<0>",
        "Using network Socket",
        "comm 0x55d0{address:08x} rank {rank} nranks 64 cudaDev {device} busId {device}000 - Init START",
        *(f"Channel {channel:02}/0 : {{rank}}[{{device}}] -> {{peer}}[0] via P2P/IPC" for channel in range(8)),
        "Connected all rings",
    ]
    burst = (
        f"{_nccl(rank)} {message}\n".format(
            rank=rank, node=rank // 8, device=rank % 8, peer=(rank + 1) % 64, address=step * 40503 + rank
        )
        for message in messages * (step % 8 == 0)
        for rank in RANKS
    )
    return "".join(burst) + steps(step)


def caught_tracebacks(step: int) -> str:
    lines = [
        "Traceback (most recent call last):",
        '  File "/job/data.py", line 88, in __getitem__',
        "    image = self.load(index)",
        '  File "/opt/site-packages/PIL/Image.py", line 3498, in open',
        "    raise UnidentifiedImageError(msg)",
        f"PIL.UnidentifiedImageError: cannot identify image file '/data/{step * 2654435761 % 2**32:08x}.jpg'",
    ]
    return "".join(f"[rank{rank}]: {line}\n" for rank in RANKS[step % 4 :: 4] for line in lines) + steps(step)


def different_warnings(step: int) -> str:
    chance = random.Random(step)
    names = ("".join(chance.choices(_SYLLABLES, k=chance.randrange(3, 9))) for _ in RANKS)
    warnings = (
        f"[rank{rank}]: WARNING: failed to decode /data/{name}.jpg: invalid header, error {chance.randrange(99)}\n"
        for rank, name in enumerate(names)
    )
    return "".join(warnings) + steps(step)


def metrics(step: int) -> str:
    chance = random.Random(step)
    rows = (
        {"rank": rank, "step": step, "train_error": chance.random(), "lr": chance.random() / 1e4}
        | {name: round(chance.expovariate(0.01), chance.randrange(6)) for name in ("data_ms", "sync_ms", "norm")}
        for rank in RANKS
    )
    return "".join(f"{row}\n" for row in rows)


def counted_tasks(step: int) -> str:
    warnings = (f"[rank{rank}]: WARNING: task {step * 64 + rank} exceeded its timeout\n" for rank in RANKS)
    return "".join(warnings) + steps(step)


def one_error(step: int) -> str:
    return "".join(
        f"[rank{rank}]:[E ProcessGroupNCCL.cpp:616] [Rank {rank}] Watchdog caught collective operation timeout: "
        f"WorkNCCL(SeqNum=9, OpType=ALLREDUCE, NumelIn=8, NumelOut=8, Timeout(ms)=600000) ran for {600000 + step} "
        "milliseconds before timing out.\n"
        for rank in RANKS
    )


SHAPES: dict[str, Callable[[int], str]] = {
    "steps": steps,
    "steps and NCCL's calls": traced_calls,
    "the same in one line": one_line,
    "progress bars": progress_bars,
    "hosts' prefixes and retries": host_prefixes,
    "JSON lines": json_lines,
    "bursts of one warning": warning_bursts,
    "bursts of NCCL's set-up": nccl_bursts,
    "caught tracebacks": caught_tracebacks,
    "warnings that all differ": different_warnings,
    "metrics of varying widths": metrics,
    "warnings with a counter": counted_tasks,
    "one repeated error": one_error,
}
