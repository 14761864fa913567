"""NVIDIA's own NCCL for simulated GPUs: its host code, unpatched, linked with the CPU kernel in `kernel/`.

NCCL's source is fetched and built on the user's machine, and stays in the cache.
"""

from faultbox.gpu.building import BuildProgress
from faultbox.gpu.nccl.library import Nccl, build, find, remedy
from faultbox.gpu.nccl.source import VARIABLE as SOURCE_VARIABLE

__all__ = ["SOURCE_VARIABLE", "BuildProgress", "Nccl", "build", "find", "remedy"]
