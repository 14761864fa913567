"""A script for the job's Python: does a new build of NCCL deliver the right values? It uses only loopback.

Two ranks pose as one host and the third as another, so that data crosses both shared memory and a socket.
"""

from __future__ import annotations

import multiprocessing.connection
import os
import sys
import time

import torch
import torch.distributed as dist

RANKS = 3
LENGTH = 100_003  # Several chunks under LL, and a last one that is short.
PATIENCE = 240


def term(rank: int, length: int = LENGTH) -> torch.Tensor:
    return (torch.arange(length) * (rank + 2) % 251).float()


def blank(length: int = LENGTH) -> torch.Tensor:
    return torch.zeros(length).cuda()


def expect(what: str, got: torch.Tensor, wanted: torch.Tensor) -> None:
    if not torch.equal(got.cpu(), wanted):
        sys.exit(f"check failed: {what} gave wrong values, with {os.environ['NCCL_ALGO']} {os.environ['NCCL_PROTO']}")


def check_collectives(rank: int) -> None:
    terms = [term(other) for other in range(RANKS)]
    total = torch.stack(terms).sum(0)

    dist.all_reduce(result := terms[rank].cuda())
    expect("all_reduce", result, total)

    dist.broadcast(result := terms[rank].cuda(), 1)
    expect("broadcast", result, terms[1])

    dist.reduce(result := terms[rank].cuda(), 2)
    expect("reduce", result, total if rank == 2 else terms[rank])

    dist.reduce_scatter(result := blank(), [(terms[rank] * part).cuda() for part in range(RANKS)])
    expect("reduce_scatter", result, total * rank)

    for lengths in ([LENGTH] * RANKS, [LENGTH, 7, 1000]):
        parts = [blank(length) for length in lengths]
        dist.all_gather(parts, term(rank, lengths[rank]).cuda())
        for other, part in enumerate(parts):
            expect("all_gather", part, term(other, lengths[other]))

    parts = [blank() for _ in range(RANKS)]
    dist.all_to_all(parts, [(terms[rank] + other).cuda() for other in range(RANKS)])
    for other, part in enumerate(parts):
        expect("all_to_all", part, terms[other] + rank)


def run_rank(rank: int) -> None:
    host, gpu = divmod(rank, 2)
    os.environ.update(NCCL_HOSTID=f"host{host}", NCCL_SOCKET_IFNAME="lo", NCCL_RAS_ENABLE="0")
    os.environ["NCCL_BUFFSIZE"] = str(256 << 10)  # Several chunks under Simple too, and little of /dev/shm.
    torch.cuda.set_device(gpu)
    for algorithm in ("Ring", "Tree"):
        for protocol in ("Simple", "LL"):
            os.environ.update(NCCL_ALGO=f"allreduce:{algorithm}", NCCL_PROTO=protocol)
            store = dist.FileStore(f"store-{algorithm}-{protocol}", RANKS)
            dist.init_process_group("nccl", store=store, rank=rank, world_size=RANKS)
            check_collectives(rank)
            dist.destroy_process_group()


def main() -> None:
    torch.set_num_threads(1)
    forking = multiprocessing.get_context("fork")
    ranks = [forking.Process(target=run_rank, args=(rank,), daemon=True) for rank in range(RANKS)]
    for rank in ranks:
        rank.start()
    deadline = time.monotonic() + PATIENCE
    while None in (codes := [rank.exitcode for rank in ranks]) and not any(codes):
        running = [rank.sentinel for rank, code in zip(ranks, codes, strict=True) if code is None]
        if not multiprocessing.connection.wait(running, deadline - time.monotonic()):
            sys.exit(f"check failed: the ranks had not finished after {PATIENCE} s")
    if any(codes):
        sys.exit(f"the ranks' exit codes were {codes}")


if __name__ == "__main__":
    main()
