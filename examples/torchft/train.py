"""Train in replica groups with torchft. When one group dies, the others go on."""

import os
from datetime import timedelta
from urllib.parse import urlparse

import torch
import torch.distributed as dist
import torchft

STEPS = 10
TIMEOUT = timedelta(seconds=10)

group, groups = int(os.environ["REPLICA_GROUP_ID"]), int(os.environ["REPLICA_GROUPS"])
torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(16, 32), torch.nn.ReLU(), torch.nn.Linear(32, 16)).cuda()
sgd = torch.optim.SGD(model.parameters(), lr=0.1)

# This job is so short that the first group could finish before the last has started.
if os.environ["RANK"] == "0":
    start = dist.TCPStore(urlparse(os.environ["TORCHFT_LIGHTHOUSE"]).hostname, 29511, groups, is_master=group == 0)

manager = torchft.Manager(
    pg=torchft.ProcessGroupNCCL(timeout=TIMEOUT),
    state_dict=model.state_dict,
    load_state_dict=model.load_state_dict,
    min_replica_size=1,
    replica_id=f"group{group}",
    timeout=TIMEOUT,
)
replicated, optimizer = torchft.DistributedDataParallel(manager, model), torchft.Optimizer(manager, sgd)

torch.manual_seed(group)
while manager.current_step() < STEPS:
    optimizer.zero_grad()
    batch = torch.randn(8, 16).cuda()
    loss = torch.nn.functional.mse_loss(replicated(batch), batch)
    loss.backward()
    optimizer.step()  # Skipped if a group was lost in this step.
    print(f"step {manager.current_step()}/{STEPS} loss {loss.item():.4f} groups {manager.num_participants()}")

manager.shutdown(wait=False)
