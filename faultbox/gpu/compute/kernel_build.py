"""Compile the kernel against the job's own torch on first use, and keep it in the user's cache."""

import os
import runpy
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from faultbox.gpu import standin
from faultbox.gpu.building import CPP, build_once, common_flags, run_compiler, run_step
from faultbox.gpu.interpreter import Interpreter
from faultbox.gpu.toolkit import Toolkit
from faultbox.node.simulation import KERNEL_VARIABLE, LACKING_TYPES, TORCH_VARIABLE
from faultbox.plumbing.errors import Skip

SOURCES = Path(__file__).with_name("csrc")
_READ_OPINFO = Path(__file__).with_name("read_opinfo.py")
_LIBRARY = "libsimgpu_compute.so"


@dataclass(frozen=True)
class Kernel:
    library: Path
    torch: str  # The version that it was built for.

    @property
    def variables(self) -> dict[str, str]:
        return {
            KERNEL_VARIABLE: str(self.library),
            TORCH_VARIABLE: self.torch,
            "TORCH_DISABLE_NATIVE_JIT": "1",  # torch's own Triton and CuTe kernels would come before this one.
            "TRITON_INTERPRET": "1",
        }


def build(interpreter: Interpreter, toolkit: Toolkit, notify: Callable[[str], None] = lambda news: None) -> Kernel:
    """Raises Skip if something is missing."""
    version = str(interpreter.torch)
    inputs = [Path(__file__), _READ_OPINFO, *sorted(SOURCES.iterdir())]

    def fill(fresh: Path) -> None:
        command = [*CPP.compiler(), *flags(interpreter, toolkit), "-O1", *linking(interpreter), "-o", _LIBRARY]
        notify(f"Compiling the simulated GPUs' kernel for torch {version}. That is done once, in under a minute.")
        run_compiler(command, fresh, "the simulated GPUs' kernel")
        if failure := _read_opinfo(interpreter, toolkit, fresh):
            notify(f"Simulated GPUs will accept types that an op lacks on CUDA: torch's OpInfo failed with {failure}")
            (fresh / LACKING_TYPES).write_text("{}", encoding="utf-8")

    # OpInfo needs NumPy and torch does not, so installing it leads to a new build.
    facts = [f"numpy: {any(Path(site, 'numpy').is_dir() for site in interpreter.site_packages)}"]
    return Kernel(build_once(f"compute/torch{version}/{_LIBRARY}", inputs, facts, fill), version)


def _read_opinfo(interpreter: Interpreter, toolkit: Toolkit, folder: Path) -> str | None:
    """Importing it takes seconds, so it is read here and not in each job. Returns why it could not be."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("SIMGPU_", "CUDA_VISIBLE"))}
    variables = standin.preload_variables(standin.build(toolkit) / standin.LIBRARY)
    variables |= standin.node_variables(1, str(folder))
    with tempfile.TemporaryDirectory() as scratch:
        command = [interpreter.executable, _READ_OPINFO, folder / LACKING_TYPES]
        step = run_step([str(word) for word in command], Path(scratch), inherited | variables)
    return None if step.succeeded else step.complaint()


def flags(interpreter: Interpreter, toolkit: Toolkit) -> list[str]:
    includes = [_torch_folder(interpreter) / "include", *toolkit.include_folders]
    return ["-std=c++20", "-fvisibility=hidden", *common_flags(includes)]


def linking(interpreter: Interpreter) -> list[str]:
    """CUDA's calls are left for the stand-in."""
    libraries = _torch_folder(interpreter) / "lib"
    return [
        "-shared",
        str(SOURCES / "kernel.cc"),
        f"-L{libraries}",
        "-lc10",
        "-lc10_cuda",
        "-ltorch_cpu",
        "-ltorch_cuda",
    ]


def _torch_folder(interpreter: Interpreter) -> Path:
    for folder in (Path(site, "torch") for site in interpreter.site_packages):
        has_headers = (folder / "include").is_dir()
        if has_headers and runpy.run_path(str(folder / "version.py"))["__version__"] == interpreter.torch:
            return folder
    raise Skip(f"simulated GPUs are built against torch {interpreter.torch}; install it here too, and give --python")
