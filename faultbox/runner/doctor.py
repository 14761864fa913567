"""What this machine can run, found by trying, and how to get the rest."""

import contextlib
import sys
from collections.abc import Iterator
from typing import NamedTuple

from faultbox.gpu import nccl, pool, shared_memory
from faultbox.gpu.interpreter import Interpreter
from faultbox.gpu.simulated import simulated_gpus
from faultbox.model.gpu_names import USERS_GPU_MIB
from faultbox.node import torch_releases
from faultbox.plumbing import installing
from faultbox.plumbing.errors import HarnessError, InputError, Skip
from faultbox.runtimes import Settings, host, open_runtime
from faultbox.runtimes.registry import runtime_entries


class Check(NamedTuple):
    name: str
    ok: bool
    detail: str  # With the remedy, if it is not.


def examine_machine(python: str | None) -> Iterator[Check]:
    interpreter = host.describe(host.find_python(python))
    yield _torch(interpreter)
    for name, entry in runtime_entries().items():
        try:
            open_runtime(name, Settings(python)).close()
            yield Check(name, True, entry.summary)
        except (InputError, HarnessError) as error:
            yield Check(name, False, str(error))
    if sys.platform == "linux":
        yield _real_gpus(interpreter, python)
        yield _shared_memory()
        yield _simulated_gpus(interpreter)
        yield _nccl(interpreter)
        remedy = "" if host.py_spy() else f"; {installing.python_packages(sys.executable, 'py-spy')}"
        yield Check("py-spy", not remedy, f"reads the stacks of stopped ranks{remedy}")


def _torch(interpreter: Interpreter) -> Check:
    if sys.platform != "linux":
        return Check("torch", False, "only jobs need it, and they run only on Linux")
    if obstacle := host.torch_obstacle(interpreter):
        return Check("torch", False, obstacle)
    found = f"{interpreter.torch} ({interpreter.build}), on Python {interpreter.python}"
    return Check("torch", True, "; ".join(filter(None, [found, torch_releases.caution(str(interpreter.torch))])))


def _real_gpus(interpreter: Interpreter, python: str | None) -> Check:
    try:
        usable = pool.usable_gpus(None)
    except pool.NoUsableGpus as reason:
        return Check("real GPUs", False, str(reason))
    if not usable:
        return Check("real GPUs", False, "none is visible, so jobs run on Gloo or on simulated GPUs; one is enough")
    if interpreter.cuda is None:
        return Check("real GPUs", False, f"torch is {interpreter.build}; install a CUDA build")
    with contextlib.closing(open_runtime("process", Settings(python))) as runtime:
        if complaint := runtime.gpu_complaint(None):
            return Check("real GPUs", False, f"torch cannot use them: {complaint}")
    return Check("real GPUs", True, ", ".join(f"{gpu.number}: {gpu.name}" for gpu in usable))


def _shared_memory() -> Check:
    free, needed = shared_memory.free_mib(), shared_memory.needed_mib(4)
    detail = f"{free} MiB are free; under --runtime process, NCCL takes about {needed} MiB for four ranks"
    return Check("/dev/shm", free >= needed, shared_memory.shortage(free, needed) or detail)


def _simulated_gpus(interpreter: Interpreter) -> Check:
    try:
        simulated_gpus(interpreter, None, USERS_GPU_MIB, lambda news: print(news, file=sys.stderr))
    except (Skip, HarnessError) as error:
        return Check("simulated GPUs", False, str(error))
    return Check("simulated GPUs", True, "built; --backend nccl works without a GPU")


def _nccl(interpreter: Interpreter) -> Check:
    if built := nccl.find(interpreter):
        return Check("NCCL", True, f"{built.version} is built for simulated GPUs, in {built.library.parent}")
    return Check("NCCL", False, f"not built for simulated GPUs; {nccl.remedy(interpreter)}")
