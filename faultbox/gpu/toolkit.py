"""Find the headers and libraries of a torch's CUDA version among NVIDIA's wheels."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from faultbox.gpu.interpreter import Interpreter
from faultbox.node import torch_releases
from faultbox.plumbing import installing
from faultbox.plumbing.errors import Skip

# A header, the wheel that brings it for CUDA 12, and the wheel for later versions.
HEADERS = (
    ("cuda_runtime_api.h", "nvidia-cuda-runtime-cu12", "nvidia-cuda-runtime=={major}.*"),
    ("cublasLt.h", "nvidia-cublas-cu12", "nvidia-cublas=={major}.*"),
    ("nccl.h", "nvidia-nccl-cu12", "nvidia-nccl-cu{major}"),
    ("crt/host_defines.h", "nvidia-cuda-nvcc-cu12", "nvidia-cuda-crt=={major}.*"),
    ("nv/target", "nvidia-cuda-cccl-cu12", "nvidia-cuda-cccl=={major}.*"),
)

# torch brings the others in the right version. These hold only macros, and any version's will do.
VERSIONLESS_HEADERS = ("crt/host_defines.h", "nv/target")
OWN_PACKAGES = [folder for folder in sys.path if folder.endswith("-packages")]  # faultbox brings those.


@dataclass(frozen=True)
class Toolkit:
    """The parts of CUDA that the stand-in and NCCL are built against."""

    major: int
    headers: dict[str, Path]
    libraries: list[Path]

    @property
    def include_folders(self) -> list[Path]:
        """In search order: a folder that lends only a versionless header comes last."""
        return list(dict.fromkeys(path.parents[name.count("/")] for name, path in self.headers.items()))

    @property
    def driver_header(self) -> Path:
        return self.headers["cuda_runtime_api.h"].with_name("cuda.h")


def toolkit_for(interpreter: Interpreter) -> Toolkit:
    """Raises Skip, with the remedy, if simulated GPUs cannot be built for this torch."""
    if interpreter.torch is None or interpreter.cuda is None or torch_releases.is_too_old(interpreter.torch):
        needed = f"a CUDA build of torch {torch_releases.named(torch_releases.OLDEST)} or later"
        found = f"{interpreter.torch}, {interpreter.build}" if interpreter.torch else "none"
        raise Skip(f"simulated GPUs need {needed}, and the job's Python has {found}; give one that has it to --python")
    return find_toolkit(interpreter.site_packages, interpreter.cuda, interpreter.executable or sys.executable)


def find_toolkit(site_packages: Sequence[str | Path], cuda: str, python: str) -> Toolkit:
    """Take each part from the first of `site_packages` that has it for this version of CUDA, such as "12.8"."""
    if sys.platform != "linux":
        raise Skip("simulated GPUs need Linux: run faultbox in a Linux container or virtual machine")
    version = re.fullmatch(r"(\d+)(\.\d+)*", cuda)
    if not version or int(version[1]) < 12:
        raise Skip(f"simulated GPUs need a torch built for CUDA 12 or later, not {cuda!r}: install a newer torch")
    major = int(version[1])
    matching = [wheel for wheel in _wheels(site_packages) if _suits(wheel, major)]
    of_any_version = [*matching, *_wheels([*site_packages, *OWN_PACKAGES])]

    headers, missing = {}, {}
    for name, wheel_for_12, later_wheel in HEADERS:
        wheels = of_any_version if name in VERSIONLESS_HEADERS else matching
        if found := next((path for wheel in wheels if (path := wheel / "include" / name).is_file()), None):
            headers[name] = found
        else:
            missing[name] = wheel_for_12 if major == 12 else later_wheel.format(major=major)
    if missing:
        remedy = installing.python_packages(python, *missing.values())
        raise Skip(f"simulated GPUs need {', '.join(missing)} for CUDA {major}: {remedy}")

    libraries: dict[str, Path] = {}
    for wheel in matching:
        for library in sorted(wheel.glob("lib/lib*.so.*")):
            libraries.setdefault(library.name, library)
    return Toolkit(major, headers, list(libraries.values()))


def _wheels(site_packages: Sequence[str | Path]) -> list[Path]:
    return [wheel for folder in site_packages for wheel in sorted(Path(folder).glob("nvidia/*/"))]


def _suits(wheel: Path, major: int) -> bool:
    """CUDA 12 has a folder for each library. Later versions share one, such as `cu13`, but for a few."""
    if re.fullmatch(r"cu\d+", wheel.name):
        return wheel.name == f"cu{major}"
    return major == 12 or wheel.name in ("nccl", "cudnn", "cusparselt")
