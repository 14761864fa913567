"""Make torch compute on simulated GPUs, in every Python process that has their variables."""

from __future__ import annotations

import os
import sys
from typing import Any, NoReturn

KERNEL_VARIABLE, TORCH_VARIABLE = "SIMGPU_KERNEL", "SIMGPU_TORCH"
PROGRAMS_VARIABLE, NODE_VARIABLE = "SIMGPU_PROGRAMS", "SIMGPU_NODE"
LACKING_TYPES = "lacking_types.json"  # It lies beside the kernel.

STOP_PREFIX = "faultbox simulated GPU:"
"""Starts the line that the simulation writes before it ends a process, when it lacks something or has itself failed."""


def install() -> None:
    if KERNEL_VARIABLE in os.environ:
        from ..hooks.after_import import after_import
        from . import compiled_code, kernels, triton_kernels

        after_import("torch", kernels.replace)
        after_import("pynvml", _stop_at_missing_calls)
        compiled_code.patch_on_import()
        triton_kernels.patch_on_import()


def on_node(environment: dict[str, str], folder: str) -> dict[str, str]:
    """With `nvidia-smi` on the path, and the GPUs' memory shared by all who name this folder, if GPUs are simulated."""
    if PROGRAMS_VARIABLE not in environment:
        return environment
    path = os.pathsep.join([environment[PROGRAMS_VARIABLE], *os.get_exec_path(environment)])
    return {**environment, "PATH": path, NODE_VARIABLE: folder}


def _stop_at_missing_calls(pynvml: Any) -> None:
    """pynvml would raise an error of its own, which would pass for the job's."""
    look_up = getattr(pynvml, "_nvmlGetFunctionPointer", None)  # Older packages have it in a module below.

    def found(name: str) -> Any:
        if pynvml.nvmlLib is not None and not hasattr(pynvml.nvmlLib, name):
            stop(f"{name} is not implemented; turn off the monitoring of GPUs that calls it, or use a real GPU")
        return look_up and look_up(name)

    pynvml._nvmlGetFunctionPointer = found


def stop(reason: str) -> NoReturn:
    """No exception would do: the job might catch it, or it would pass for the job's own."""
    sys.stderr.write(f"\n{STOP_PREFIX} {reason}\n")
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
    os._exit(os.EX_SOFTWARE)
