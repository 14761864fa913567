"""Trains for four steps, and rank 0 saves after each: `saves.py HOW PATH`."""

import os
import pickle
import shutil
import sys
import tempfile
import threading
import time
from collections import OrderedDict
from pathlib import Path

import torch
import torch.distributed as dist

how, path = sys.argv[1], Path(sys.argv[2])
dist.init_process_group("gloo")
model = torch.nn.Linear(4, 4)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
if how == "beside":
    path = Path(__file__).resolve().parent / path
if how in ("symlink", "hardlink"):
    (os.symlink if how == "symlink" else os.link)(path, "link.pt")
    path = Path("link.pt")
under_way = threading.Event()


class Slow:
    """Keeps a save under way until the launcher has had time to end the rank."""

    def __reduce__(self):
        under_way.set()
        time.sleep(1)
        return OrderedDict, ()


def save(state):
    if how in ("gathered", "pickled"):
        with path.open("wb") as file:
            if how == "pickled":
                file.write(pickle.dumps(state)[:-9])
                file.flush()
            dist.barrier()  # As when shards are gathered.
    elif how.startswith("opened"):
        with path.open("wb") as file:
            torch.save(state, file)
    elif how in ("moved", "copied"):
        torch.save(state, draft := Path(tempfile.mkdtemp(), "draft.pt"))
        draft = draft.rename(draft.with_name("whole.pt"))
        (shutil.move if how == "moved" else shutil.copy)(draft, path)
    elif how == "safetensors":
        from safetensors.torch import save_file

        save_file(state, path)
    elif how == "sharded":
        from torch.distributed import checkpoint

        checkpoint.save(state, checkpoint_id=path.parent, no_dist=True)
    else:
        torch.save(state, path)


for step in range(1, 5):
    model(torch.ones(4)).sum().backward()
    optimizer.step()
    if how == "opened-in-a-thread" and step == 1:
        threading.Thread(target=save, args=[model.state_dict() | {"slow": Slow()}]).start()
        under_way.wait()
    elif dist.get_rank() == 0:
        save(model.state_dict() | ({"slow": Slow()} if how.endswith("slowly") and step == 2 else {}))
    dist.barrier()
