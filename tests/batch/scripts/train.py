"""Trains on Gloo under torchrun or DeepSpeed's launcher, and as a task of srun or of mpirun."""

import os
from pathlib import Path

import torch
import torch.distributed as dist


def told(*names):
    return next(int(os.environ[name]) for name in names if name in os.environ)


rank = told("RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID")
dist.init_process_group("gloo", rank=rank, world_size=told("WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_NTASKS"))
weight = torch.ones(4, requires_grad=True)
optimizer = torch.optim.SGD([weight], lr=0.1)
for step in range(1, 6):
    optimizer.zero_grad()
    weight.square().sum().backward()
    dist.all_reduce(weight.grad)
    optimizer.step()
    print(f"rank {rank} step {step}")
Path(f"done-{rank}").write_text(os.environ.get("SLURM_RESTART_COUNT", "0"))
dist.destroy_process_group()
