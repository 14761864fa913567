"""A DDP job whose rank 0 saves after each epoch of four steps. Each argument adds a habit of real scripts."""

import sys
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.optim import swa_utils
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

habits, checkpoint = sys.argv[1:], Path("checkpoints/last.pt")
dist.init_process_group("gloo")
torch.manual_seed(0)
net = nn.Sequential(nn.Linear(8, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Linear(32, 4))
rows = TensorDataset(torch.randn(64, 8), torch.randint(4, (64,)))
sampler = DistributedSampler(rows)
if "checks-a-shape" in habits:
    sample = net(torch.ones(2, 8))
model = nn.parallel.DistributedDataParallel(net)
if "compiles" in habits:
    model = torch.compile(model, backend="aot_eager")
if "shards-its-optimizer" in habits:
    optimizer = ZeroRedundancyOptimizer(net.parameters(), torch.optim.Adam, lr=0.01)
else:
    optimizer = torch.optim.Adam(net.parameters(), 0.01)
average = swa_utils.AveragedModel(net, multi_avg_fn=swa_utils.get_ema_multi_avg_fn(0.9))
holders = {"net": net, "optimizer": optimizer} | ({} if "forgets-its-average" in habits else {"average": average})
if "warms-up" in habits:
    model(torch.ones(8, 8)).sum().backward()

state = torch.load(checkpoint) if checkpoint.exists() else {"epochs": 0}
if state["epochs"]:
    for name, holder in holders.items():
        holder.load_state_dict(state[name])
    if "validates-first" in habits:
        print(net.eval()(rows.tensors[0]).mean().item())
        net.train()

for epoch in range(state["epochs"], 3):
    sampler.set_epoch(epoch)
    for batch, labels in DataLoader(rows, 8, sampler=sampler):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(batch), labels).backward()
        optimizer.step()
        average.update_parameters(net)
    if "shards-its-optimizer" in habits:
        optimizer.consolidate_state_dict()
    if dist.get_rank() == 0:
        torch.save({name: holder.state_dict() for name, holder in holders.items()} | {"epochs": epoch + 1}, checkpoint)
    dist.barrier()
dist.destroy_process_group()
