"""Compile the stand-in on first use, and keep it in the user's cache."""

import os
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from faultbox.gpu.building import C, build_once, run_compiler
from faultbox.gpu.standin.unimplemented import unimplemented_source
from faultbox.gpu.standin.variables import LIBRARY
from faultbox.gpu.toolkit import Toolkit
from faultbox.node.simulation import STOP_PREFIX
from faultbox.plumbing import cache

PACKAGE = Path(__file__).parent
SOURCES = PACKAGE / "csrc"
_PART = "the stand-in for simulated GPUs"

# torch opens these by name.
ALIASES = ("libcuda.so.1", "libnvidia-ml.so.1")

# The signatures are NVIDIA's, and many of their parameters mean nothing without a GPU.
FLAGS = ("-std=gnu11", "-D_GNU_SOURCE", "-fPIC", "-fwrapv", "-pthread", "-Wall", "-Wextra", "-Wno-unused-parameter")


def build(toolkit: Toolkit) -> Path:
    """The folder that holds the stand-in. Raises `Skip` if something is missing."""
    cache.require_executable()
    inputs = [*sorted(PACKAGE.glob("*.py")), *sorted(SOURCES.iterdir()), *toolkit.headers.values()]
    libraries = [f"{library.name} {library.stat().st_size}" for library in toolkit.libraries]
    folder = cache.folder_for("simgpu", f"cuda{toolkit.major}", inputs, libraries)
    build_once(folder / LIBRARY, lambda fresh: compile_into(fresh, toolkit))
    return folder


def compile_into(folder: Path, toolkit: Toolkit, extra_flags: Sequence[str] = ()) -> None:
    """Put the library and its aliases into an empty folder."""
    compiler = [*C.compiler(), *FLAGS, *extra_flags]
    command = [*compiler, "-c", f'-DSTOP_PREFIX="{STOP_PREFIX}"', "-iquote", str(SOURCES)]
    command += [word for include in toolkit.include_folders for word in ("-isystem", str(include))]

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        generated = Path(scratch, "unimplemented.c")
        generated.write_text(unimplemented_source(toolkit), encoding="utf-8")
        # Optimising thousands of stubs would take longer than all the rest.
        commands = [[*command, "-O0", str(generated)]]
        commands += [[*command, "-O1", str(source)] for source in sorted(SOURCES.glob("*.c"))]
        list(pool.map(lambda each: run_compiler(each, Path(scratch), _PART), commands))
        objects = sorted(path.name for path in Path(scratch).glob("*.o"))
        exports = f"-Wl,--version-script={SOURCES / 'exports.map'}"
        link = [*compiler, "-shared", exports, *objects, "-ldl", "-o", str(folder.absolute() / LIBRARY)]
        run_compiler(link, Path(scratch), _PART)

    for alias in ALIASES:
        (folder / alias).symlink_to(LIBRARY)
