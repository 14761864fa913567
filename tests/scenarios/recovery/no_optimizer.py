import os

import torch
import torch.distributed as dist

store, rank, world_size = next(dist.rendezvous("env://"))
store = dist.PrefixStore(os.environ["TORCHELASTIC_RESTART_COUNT"], store)
dist.init_process_group("gloo", store=store, rank=rank, world_size=world_size)
for _ in range(5):
    dist.all_reduce(torch.ones(4))
dist.destroy_process_group()
