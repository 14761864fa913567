"""Compile the kernel against the job's own torch on first use, and keep it in the user's cache."""

import os
import runpy
import shlex
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from faultbox.gpu.interpreter import Interpreter
from faultbox.gpu.toolkit import Toolkit
from faultbox.node.simulation import KERNEL_VARIABLE, STOP_PREFIX, TORCH_VARIABLE
from faultbox.plumbing import cache, installing
from faultbox.plumbing.errors import Skip

SOURCES = Path(__file__).with_name("csrc")
_LIBRARY = "libsimgpu_compute.so"


@dataclass(frozen=True)
class Kernel:
    library: Path
    torch: str  # The version that it was built for.

    @property
    def variables(self) -> dict[str, str]:
        # torch's own Triton and CuTe kernels would come before this one.
        return {KERNEL_VARIABLE: str(self.library), TORCH_VARIABLE: self.torch, "TORCH_DISABLE_NATIVE_JIT": "1"}


def build(interpreter: Interpreter, toolkit: Toolkit, notify: Callable[[str], None] = lambda news: None) -> Kernel:
    """Raises Skip if something is missing."""
    version = str(interpreter.torch)
    folder = cache.folder_for("compute", f"torch{version}", [Path(__file__), *sorted(SOURCES.iterdir())], [])
    if not (folder / _LIBRARY).is_file():
        command = _command(_torch_folder(interpreter), toolkit)
        notify(f"Compiling the simulated GPUs' kernel for torch {version}. That is done once, in under a minute.")
        with cache.locked(folder):
            if not (folder / _LIBRARY).is_file():
                with cache.filling(folder) as fresh:
                    _run([*command, "-o", str(fresh / _LIBRARY)])
    return Kernel(folder / _LIBRARY, version)


def _torch_folder(interpreter: Interpreter) -> Path:
    for folder in (Path(site, "torch") for site in interpreter.site_packages):
        if (folder / "include").is_dir() and runpy.run_path(str(folder / "version.py"))[
            "__version__"
        ] == interpreter.torch:
            return folder
    raise Skip(f"simulated GPUs are built against torch {interpreter.torch}; install it here too, and give --python")


def _command(torch: Path, toolkit: Toolkit) -> list[str]:
    chosen = shlex.split(os.environ.get("CXX", ""))
    compiler = next((one for one in ([chosen] if chosen else [["g++"], ["clang++"]]) if shutil.which(one[0])), None)
    if compiler is None:
        raise Skip(f"simulated GPUs need a C++ compiler: {installing.system_packages('g++')}, or name one in CXX")
    includes = [torch / "include", *toolkit.include_folders]
    return [
        *compiler,
        *("-std=c++20", "-O1", "-fPIC", "-shared", "-Wall", "-fvisibility=hidden", f'-DSTOP_PREFIX="{STOP_PREFIX}"'),
        *(word for folder in includes for word in ("-isystem", str(folder))),
        str(SOURCES / "kernel.cc"),
        *(f"-L{torch / 'lib'}", "-lc10", "-lc10_cuda", "-ltorch_cpu"),  # CUDA's calls are left for the stand-in.
    ]


def _run(command: list[str]) -> None:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", env={**os.environ, "LC_ALL": "C"})
    if done.returncode:
        reason = next((line for line in done.stderr.splitlines() if "error" in line), f"exit code {done.returncode}")
        raise Skip(f"the simulated GPUs' kernel does not compile ({reason}); it needs C++20, as in g++ 11 or later")
