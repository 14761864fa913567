"""Compile NCCL's host code and the CPU kernel into one library. `kernel/build.mk` has the recipe."""

import os
import shlex
import shutil
import sys
from itertools import count
from pathlib import Path

from faultbox.gpu.building import CPP, BuildProgress, run_step
from faultbox.gpu.standin.compiler import SOURCES as STAND_IN_SOURCES
from faultbox.gpu.toolkit import Toolkit
from faultbox.node.simulation import STOP_PREFIX
from faultbox.plumbing import installing
from faultbox.plumbing.errors import InputError, Skip

LIBRARY = "libnccl.so.2"
SOURCES = (
    *sorted(Path(__file__).with_name("kernel").iterdir()),
    *(STAND_IN_SOURCES / name for name in ("host_kernel.h", "stop.c", "stop.h")),
)

# Of an outer make, whose variables and job server would reach into this one. And what NCCL's Makefile would obey.
_NOT_INHERITED = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "DEBUG", "TRACE", "VERBOSE", "WERROR", "CUDA_HOME")


def require_tools() -> None:
    CPP.compiler()
    if missing := [tool for tool in ("make", "tar") if shutil.which(tool) is None]:
        raise Skip(f"it needs {' and '.join(missing)}: {installing.system_packages(*missing)}")


def compile_library(source: Path, toolkit: Toolkit, cuda: str, progress: BuildProgress) -> Path:
    """Works beside the folder `source`. make gets only relative paths, since it cannot take one with a space."""
    work = source.parent
    for name in ("kernel", "cuda"):
        (work / name).mkdir()
    for file in SOURCES:
        shutil.copy(file, work / "kernel")
    for number, folder in enumerate(toolkit.include_folders):
        if folder.parent.name != "nccl":  # The header of torch's own NCCL is of another version.
            (work / "cuda" / str(number)).symlink_to(folder)

    environment = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
    environment["PATH"] += os.pathsep + str(Path(sys.executable).parent)  # NCCL's scripts ask for python3.
    environment["CXX"] = shlex.join(CPP.compiler())
    make = ["make", "--file=../../kernel/build.mk", "BUILDDIR=../../build", f"STOP_PREFIX={STOP_PREFIX}"]
    make += [f"CUDA_MAJOR={toolkit.major}", f"CUDA_MINOR={cuda.partition('.')[2] or 0}", "CUDA_INC=../../cuda/0"]
    counted = run_step([*make, "count-objects"], source / "src", environment)
    total = int(counted.lines[-1]) if counted.succeeded else 0
    done = count()

    def follow(line: str) -> None:
        if line.startswith("Compiling"):
            progress("Compiling", next(done), total)

    jobs = f"--jobs={len(os.sched_getaffinity(0))}"
    step = run_step([*make, jobs, f"../../build/{LIBRARY}"], source / "src", environment, follow)
    if not step.succeeded:
        reason = step.complaint("error:", "undefined reference", "cannot find", "***")
        raise InputError(f"it does not compile here ({reason})")
    return work / "build" / LIBRARY
