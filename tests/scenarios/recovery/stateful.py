"""A DDP job with every kind of state. It saves at every fourth of 12 steps, and resumes exactly by default."""

import argparse
import copy
import os
import random
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("--forget", default="", help="What is saved, and not loaded.")
parser.add_argument("--plain-store", action="store_true", help="Use torchrun's store as it comes.")
parser.add_argument("--quit", action="store_true", help="End at once where there is a checkpoint.")
parser.add_argument("--passes", type=int, default=1, help="For each step.")
parser.add_argument(
    "--rehearse", action="store_true", help="Step once before loading, to create the optimizer's state."
)
parser.add_argument("--bf16", action="store_true")
options = parser.parse_args()

device, dtype = "cpu", torch.bfloat16 if options.bf16 else torch.float32
if torch.cuda.is_available():
    torch.cuda.set_device(device := f"cuda:{os.environ['LOCAL_RANK']}")
backend = "gloo" if device == "cpu" else "nccl"
generators = torch if device == "cpu" else torch.cuda
if options.plain_store:
    dist.init_process_group(backend)
else:
    store, rank, world_size = next(dist.rendezvous("env://"))
    store = dist.PrefixStore(os.environ["TORCHELASTIC_RESTART_COUNT"], store)
    dist.init_process_group(backend, store=store, rank=rank, world_size=world_size)

torch.manual_seed(0)
net = nn.Sequential(nn.Linear(16, 64), nn.BatchNorm1d(64), nn.ReLU(), nn.Dropout(0.2), nn.Linear(64, 16))
net = net.to(device, dtype)
average = copy.deepcopy(net)
optimizer = torch.optim.AdamW(net[:2].parameters(), 0.01)
head_optimizer = torch.optim.SGD(net[4].parameters(), 0.01, momentum=0.9)
schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / 20)
scaler = torch.amp.GradScaler(device[:4], init_scale=16, growth_interval=3, enabled=not options.bf16)
holders = {"net": net, "average": average, "optimizer": optimizer, "head": head_optimizer}
holders |= {"schedule": schedule, "scaler": scaler}
torch.manual_seed(1 + dist.get_rank())
random.seed()  # Nothing draws from this generator, so it is no state.
checkpoint = Path(f"checkpoints/rank{dist.get_rank()}.pt")


def save(step, batches):
    state = {name: holder.state_dict() for name, holder in holders.items()}
    torch.save({**state, "random": generators.get_rng_state(), "step": step, "data": batches}, f"{checkpoint}.part")
    dist.barrier()
    Path(f"{checkpoint}.part").replace(checkpoint)
    dist.barrier()


def warm_up():
    for parameter in net.parameters():
        parameter.grad = torch.zeros_like(parameter)
    optimizer.step()


def load():
    state = torch.load(checkpoint)
    if options.rehearse:
        warm_up()
    if options.forget == "buffers":
        state["net"] |= dict(net.named_buffers())
    for name in holders.keys() - {options.forget}:
        holders[name].load_state_dict(state[name])
    if options.forget != "random":
        generators.set_rng_state(state["random"])
    return state["step"], 0 if options.forget == "data" else state["data"]


def train(steps, batches):
    model = nn.parallel.DistributedDataParallel(net)
    for step in range(steps + 1, 13):
        net.zero_grad()
        for _ in range(options.passes):
            batches += 1
            source = torch.Generator().manual_seed(100 * batches + dist.get_rank())
            batch = torch.randn(8, 16, generator=source).to(device, dtype)
            scaler.scale(nn.functional.mse_loss(model(batch), batch)).backward()
        scaler.step(optimizer)
        scaler.step(head_optimizer)
        scaler.update()
        schedule.step()
        with torch.no_grad():
            for mean, parameter in zip(average.parameters(), net.parameters(), strict=True):
                mean.lerp_(parameter, 0.1)
        if step % 4 == 0:
            save(step, batches)


if not (options.quit and checkpoint.exists()):
    train(*(load() if checkpoint.exists() else (0, 0)))
dist.destroy_process_group()
