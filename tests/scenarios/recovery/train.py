"""train.py MODE [FORMAT]: 12 steps, saved at every fourth. Modes other than `good` each make one mistake."""

import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.state_dict import get_state_dict, set_model_state_dict, set_optimizer_state_dict
from torch.distributed.fsdp import fully_shard

mode, form = (*sys.argv[1:], "torch")[:2]
device = "cpu"
if torch.cuda.is_available():
    torch.cuda.set_device(device := f"cuda:{os.environ['LOCAL_RANK']}")
if "TORCH_DISABLE_SHARE_RDZV_TCP_STORE" in os.environ:
    dist.init_process_group("gloo" if device == "cpu" else "nccl")
else:
    store, rank, world_size = next(dist.rendezvous("env://"))
    store = dist.PrefixStore(os.environ["TORCHELASTIC_RESTART_COUNT"], store)
    dist.init_process_group("gloo" if device == "cpu" else "nccl", store=store, rank=rank, world_size=world_size)
if mode != "unseeded":
    torch.manual_seed(0)
net = torch.nn.Linear(8, 8).to(device)
is_sharded = form in ("sharded", "sharded-async")
model = fully_shard(net) if is_sharded else torch.nn.parallel.DistributedDataParallel(net)
optimizer = torch.optim.SGD(model.parameters(), 0.05, momentum=0 if form == "safetensors" else 0.9)
latest = Path("checkpoints/latest")


def load():
    if form == "safetensors":
        from safetensors.torch import load_file

        state = load_file(latest)
        step = int(state.pop("step"))
        net.load_state_dict(state)
        return step
    if is_sharded:
        state = dict(zip(("model", "optimizer"), get_state_dict(model, optimizer), strict=True))
        dcp.load(state, checkpoint_id=f"checkpoints/{latest.read_text()}")
        set_model_state_dict(model, state["model"])
        if mode == "forgets-optimizer":
            optimizer.state.clear()
        else:
            set_optimizer_state_dict(model, optimizer, state["optimizer"])
        return int(latest.read_text())
    state = torch.load(latest)
    net.load_state_dict(state["model"])
    if mode != "forgets-optimizer":
        optimizer.load_state_dict(state["optimizer"])
    return state["step"]


def save(step):
    written = latest if mode == "in-place" else latest.with_suffix(".part")
    if is_sharded:
        state = dict(zip(("model", "optimizer"), get_state_dict(model, optimizer), strict=True))
        if form == "sharded-async":
            dcp.async_save(state, checkpoint_id=f"checkpoints/{step}").result()
        else:
            dcp.save(state, checkpoint_id=f"checkpoints/{step}")
    if dist.get_rank() == 0:
        if is_sharded:
            written.write_text(str(step))
        elif form == "safetensors":
            from safetensors.torch import save_file

            save_file({**net.state_dict(), "step": torch.tensor(step)}, written)
        else:
            torch.save({"model": net.state_dict(), "optimizer": optimizer.state_dict(), "step": step}, written)
        written.replace(latest)
    dist.barrier()


for step in range(1 + (load() if latest.exists() and mode != "starts-again" else 0), 13):
    batch = torch.randn(16, 8, generator=torch.Generator().manual_seed(10 * step + dist.get_rank())).to(device)
    optimizer.zero_grad()
    (model(batch) - batch).square().mean().backward()
    optimizer.step()
    if step % 4 == 0:
        save(step)
model = None  # DDP must let go of the group first.
dist.destroy_process_group()
