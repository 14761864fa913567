"""The Python that jobs run under, as node/describe.py tells of it."""

import platform

from msgspec import Struct, structs


class Interpreter(Struct, frozen=True):
    python: str
    torch: str | None = None
    cuda: str | None = None
    rocm: str | None = None
    torch_variant: str | None = None  # Such as cu126, for a wheel from PyTorch's own index.
    libc: str = ""  # Its version, if it is glibc.
    site_packages: tuple[str, ...] = ()  # On this machine. Simulated GPUs are built against the headers there.
    executable: str = ""  # The one on this machine that has those packages.

    @property
    def build(self) -> str:
        return f"a CUDA {self.cuda} build" if self.cuda else f"a ROCm {self.rocm} build" if self.rocm else "a CPU build"

    def built_against(self, here: "Interpreter") -> "Interpreter":
        """For an image's Python. Simulated GPUs are built on this machine, against the headers that it has."""
        return structs.replace(self, site_packages=here.site_packages, executable=here.executable)

    @property
    def loads_what_is_built_here(self) -> bool:
        """A library needs a glibc that is no older than the one it was built with. An image's or a node's may be."""
        return _numbers(self.libc) >= _numbers(platform.libc_ver()[1])


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdigit()]
