"""This machine, as runtimes that put nodes on it see it."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

import msgspec
import psutil

from faultbox.gpu.interpreter import Interpreter
from faultbox.node import torch_releases
from faultbox.node.protocol import PACKAGE_FOLDER, STARTUP_FOLDER
from faultbox.plumbing import installing
from faultbox.plumbing.errors import InputError
from faultbox.runtimes.contract import Spec

# What would tell a job that it is part of whatever started faultbox, or point it at the host's own interfaces.
_OUTER_JOB = re.compile(
    r"(LOCAL_|GROUP_|ROLE_|NODE_)?(RANK|WORLD_SIZE)|MASTER_(ADDR|PORT)|(TORCHELASTIC|PET|SLURM|PMIX?|OMPI)_\w+"
    r"|(NCCL|GLOO)_SOCKET_IFNAME|FAULTBOX_(AGENT|RANK_TAKEN|STARTUP)|PYTEST_CURRENT_TEST"
    r"|TORCH_(FR_DUMP|NCCL_DEBUG_INFO)_TEMP_FILE"  # Jobs that run side by side would share the dumps.
)
_MIB_FOR_EACH_PROCESS = {True: 60, False: 600}  # Forked, or with an import of torch of its own.


def find_python(choice: str | None) -> str:
    found = sys.executable if choice is None else shutil.which(choice)
    if found is None:
        raise InputError(f"--python {choice}: no such interpreter")
    return str(Path(found).absolute())  # Not resolved: a virtual environment's interpreter is a link out of it.


@cache
def describe(python: str) -> Interpreter:
    try:
        answer = subprocess.run([python, Path(PACKAGE_FOLDER, "describe.py")], capture_output=True, timeout=60)
        described = msgspec.json.decode(answer.stdout.strip().rpartition(b"\n")[2], type=Interpreter)
        return msgspec.structs.replace(described, executable=python)
    except (OSError, subprocess.TimeoutExpired, msgspec.DecodeError):
        raise InputError(f"{python}: not an interpreter of Python 3.8 or later") from None


def torch_obstacle(interpreter: Interpreter) -> str | None:
    """Why jobs are not run on this interpreter's torch, and what to do."""
    needed = f"jobs need torch {torch_releases.named(torch_releases.OLDEST)} or later"
    if interpreter.torch is None:
        remedy = installing.python_packages(interpreter.executable, "torch", "numpy")
        return f"{needed}, and {interpreter.executable} has none; {remedy}, or choose another with --python"
    if torch_releases.is_too_old(interpreter.torch):
        return (
            f"{needed}, and {interpreter.executable} has {interpreter.torch}; install faultbox in an environment of "
            "its own, or give a newer one to --python. Giving this one to --python tries it all the same"
        )
    return None


def inherited_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not _OUTER_JOB.fullmatch(name)}


def with_variables(environment: Mapping[str, str], variables: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Also with faultbox's start-up file. What the user has in a search path stays, behind what is added."""
    folders = [str(Path(entry).absolute()) for entry in environment.get("PYTHONPATH", "").split(os.pathsep) if entry]
    changed = {"PYTHONPATH": os.pathsep.join([STARTUP_FOLDER, *folders])}
    for name, value in variables:
        joins = name in ("LD_PRELOAD", "LD_LIBRARY_PATH") and environment.get(name)
        changed[name] = f"{value}:{environment[name]}" if joins else value
    return {**environment, **changed}


@cache
def py_spy() -> str | None:
    return shutil.which("py-spy", path=os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")]))


def capacity(spec: Spec) -> int:
    """A broken job spends most of its time waiting for a timeout, so several fit on each core."""
    for_each_core = 4 if spec.warm and not spec.folders else 2  # A warm built-in workload computes least.
    processes = len(spec.nodes) * 4
    memory = (psutil.virtual_memory().available >> 20) // (processes * _MIB_FOR_EACH_PROCESS[spec.warm])
    return max(1, min(len(os.sched_getaffinity(0)) * for_each_core, memory, 16))
