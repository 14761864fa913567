"""After one eager step, a CUDA graph holds the whole of each step. A restart takes an eager step where the control
run replays. With --forget-data, the batches after that one start from the beginning."""

import sys
from pathlib import Path

import torch
import torch.distributed as dist

CHECKPOINT = Path("checkpoints/last.pt")

dist.init_process_group("nccl")
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4)).cuda()
optimizer = torch.optim.Adam(model.parameters(), capturable=True)
batches, batch, start = torch.randn(9, 8, 4, device="cuda"), torch.zeros(8, 4, device="cuda"), 0
if CHECKPOINT.exists():
    start, weights, state = torch.load(CHECKPOINT)
    model.load_state_dict(weights)
    optimizer.load_state_dict(state)


def train():
    optimizer.zero_grad()
    (model(batch) - 1).abs().mean().backward()
    optimizer.step()


graph = torch.cuda.CUDAGraph()
for step in range(start + 1, 9):
    is_eager = step == start + 1
    batch.copy_(batches[step - start if "--forget-data" in sys.argv and not is_eager else step])
    if is_eager:
        train()
        with torch.cuda.graph(graph):
            train()
    else:
        graph.replay()
    if step == 4:
        torch.save((step, model.state_dict(), optimizer.state_dict()), CHECKPOINT)
dist.destroy_process_group()
