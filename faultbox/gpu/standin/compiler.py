"""Compile the stand-in on first use, and keep it in the user's cache."""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from faultbox.gpu.standin.unimplemented import unimplemented_source
from faultbox.gpu.standin.variables import LIBRARY
from faultbox.gpu.toolkit import Toolkit
from faultbox.node.simulation import STOP_PREFIX
from faultbox.plumbing import cache, installing
from faultbox.plumbing.errors import HarnessError, Skip

PACKAGE = Path(__file__).parent
SOURCES = PACKAGE / "csrc"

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
    if not (folder / LIBRARY).is_file():
        with cache.locked(folder):
            if not (folder / LIBRARY).is_file():
                with cache.filling(folder) as fresh:
                    compile_into(fresh, toolkit)
    return folder


def compile_into(folder: Path, toolkit: Toolkit, extra_flags: Sequence[str] = ()) -> None:
    """Put the library and its aliases into an empty folder."""
    compiler = [*_find_compiler(), *FLAGS, *extra_flags]
    command = [*compiler, "-c", f'-DSTOP_PREFIX="{STOP_PREFIX}"', "-iquote", str(SOURCES)]
    command += [word for include in toolkit.include_folders for word in ("-isystem", str(include))]

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        generated = Path(scratch, "unimplemented.c")
        generated.write_text(unimplemented_source(toolkit), encoding="utf-8")
        # Optimising thousands of stubs would take longer than all the rest.
        commands = [[*command, "-O0", str(generated)]]
        commands += [[*command, "-O1", str(source)] for source in sorted(SOURCES.glob("*.c"))]
        list(pool.map(lambda each: _run(each, scratch), commands))
        objects = sorted(path.name for path in Path(scratch).glob("*.o"))
        exports = f"-Wl,--version-script={SOURCES / 'exports.map'}"
        _run([*compiler, "-shared", exports, *objects, "-ldl", "-o", str(folder.absolute() / LIBRARY)], scratch)

    for alias in ALIASES:
        (folder / alias).symlink_to(LIBRARY)


def _find_compiler() -> list[str]:
    chosen = shlex.split(os.environ.get("CC", ""))
    for command in [chosen] if chosen else [["cc"], ["gcc"], ["clang"]]:
        if program := shutil.which(command[0]):
            return [str(Path(program).absolute()), *command[1:]]
    if chosen:
        raise Skip(f"simulated GPUs need a C compiler, and CC names {chosen[0]!r}, which is not here: fix or unset CC")
    remedy = installing.system_packages("gcc", "g++")  # Their kernel, which is built next, is C++.
    raise Skip(f"simulated GPUs need a C compiler: {remedy}, or name one in CC")


def _run(command: list[str], folder: str) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, env={**os.environ, "LC_ALL": "C"})
    if done.returncode == 0:
        return
    for line in done.stderr.splitlines():
        if "fatal error" in line and (".h: No such file" in line or ".h' file not found" in line):
            remedy = f"{installing.system_packages('libc6-dev')}, or reinstall torch's NVIDIA wheels"
            raise Skip(f"simulated GPUs need a header ({line.partition('fatal error: ')[2]}): {remedy}")
    raise HarnessError(f"the stand-in for simulated GPUs did not compile:\n{shlex.join(command)}\n{done.stderr}")
