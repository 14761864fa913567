"""A DDP job that resumes exactly where its last checkpoint left it. Delete a line of `load` to see what is reported."""

import os
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

STEPS, SAVE_EVERY, CHECKPOINT = 12, 4, Path("checkpoints/latest.pt")

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
# torchrun keeps one store through all restarts, with the dead ranks' addresses in it. Each attempt needs its own keys.
store, rank, world_size = next(dist.rendezvous("env://"))
store = dist.PrefixStore(f"attempt{os.environ['TORCHELASTIC_RESTART_COUNT']}", store)
dist.init_process_group("nccl", store=store, rank=rank, world_size=world_size)

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(16, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Dropout(0.1), nn.Linear(32, 16)).cuda()
optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
torch.manual_seed(1 + rank)  # Each rank drops other units.


def save(step):
    generators = [None] * world_size
    dist.all_gather_object(generators, torch.cuda.get_rng_state())
    if rank == 0:
        state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "schedule": schedule.state_dict()}
        unfinished = CHECKPOINT.with_suffix(".part")
        torch.save({**state, "generators": generators, "step": step}, unfinished)
        unfinished.replace(CHECKPOINT)  # A rank that dies while saving leaves the checkpoint before whole.
    dist.barrier()


def load():
    state = torch.load(CHECKPOINT)
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    schedule.load_state_dict(state["schedule"])
    torch.cuda.set_rng_state(state["generators"][rank])
    return state["step"]


def train(steps_done):
    replica = nn.parallel.DistributedDataParallel(model)
    for step in range(steps_done + 1, STEPS + 1):
        batch = torch.randn(8, 16, generator=torch.Generator().manual_seed(step * world_size + rank)).cuda()
        loss = nn.functional.mse_loss(replica(batch), batch)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        print(f"step {step} loss {loss.item():.4f}")
        if step % SAVE_EVERY == 0:
            save(step)


train(load() if CHECKPOINT.exists() else 0)
dist.destroy_process_group()
