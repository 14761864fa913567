"""Compile the kernel against the job's own torch on first use, and keep it in the user's cache."""

import runpy
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from faultbox.gpu.building import CPP, build_once, run_compiler
from faultbox.gpu.interpreter import Interpreter
from faultbox.gpu.toolkit import Toolkit
from faultbox.node.simulation import KERNEL_VARIABLE, STOP_PREFIX, TORCH_VARIABLE
from faultbox.plumbing import cache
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

    def fill(fresh: Path) -> None:
        command = _command(_torch_folder(interpreter), toolkit)
        notify(f"Compiling the simulated GPUs' kernel for torch {version}. That is done once, in under a minute.")
        run_compiler([*command, "-o", _LIBRARY], fresh, "the simulated GPUs' kernel")

    build_once(folder / _LIBRARY, fill)
    return Kernel(folder / _LIBRARY, version)


def _torch_folder(interpreter: Interpreter) -> Path:
    for folder in (Path(site, "torch") for site in interpreter.site_packages):
        if (folder / "include").is_dir() and runpy.run_path(str(folder / "version.py"))[
            "__version__"
        ] == interpreter.torch:
            return folder
    raise Skip(f"simulated GPUs are built against torch {interpreter.torch}; install it here too, and give --python")


def _command(torch: Path, toolkit: Toolkit) -> list[str]:
    includes = [torch / "include", *toolkit.include_folders]
    return [
        *CPP.compiler(),
        *("-std=c++20", "-O1", "-fPIC", "-shared", "-Wall", "-fvisibility=hidden", f'-DSTOP_PREFIX="{STOP_PREFIX}"'),
        *(word for folder in includes for word in ("-isystem", str(folder))),
        str(SOURCES / "kernel.cc"),
        *(f"-L{torch / 'lib'}", "-lc10", "-lc10_cuda", "-ltorch_cpu"),  # CUDA's calls are left for the stand-in.
    ]
