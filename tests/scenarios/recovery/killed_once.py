"""killed_once.py SCRIPT ...: do to a job under plain torchrun what a scenario does, with none of faultbox.

Rank 1 is killed in step KILL_IN_STEP, and after the restart rank 0 comes LATE_SECONDS late. Rank 0 notes in `steps`
when each step ended, and in `result` what the job had learnt in the end.
"""

import os
import runpy
import subprocess
import sys
import time
from pathlib import Path

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

rank, attempt = int(os.environ["RANK"]), int(os.environ["TORCHELASTIC_RESTART_COUNT"])
steps_begun = []


def before_a_step(optimizer, *_):
    if isinstance(optimizer, torch.optim.AdamW):
        steps_begun.append(None)
        if (rank, attempt, str(len(steps_begun))) == (1, 0, os.environ.get("KILL_IN_STEP")):
            subprocess.run(["sh", "-c", f"kill -9 {os.getpid()}"])


def after_a_step(*_):
    if rank == 0:
        with Path("steps").open("a") as steps:
            print(attempt, time.monotonic(), file=steps)


register_optimizer_step_pre_hook(before_a_step)
register_optimizer_step_post_hook(after_a_step)
if rank == 0 and attempt:
    time.sleep(float(os.environ["LATE_SECONDS"]))
del sys.argv[0]
job = runpy.run_path(sys.argv[0], run_name="__main__")
if rank == 0:
    tensors = [tensor for name in ("net", "average") for tensor in job[name].state_dict().values()]
    Path("result").write_text(repr([tensor.tolist() for tensor in tensors]))
