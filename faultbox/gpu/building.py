"""How the native parts are built: find a compiler, run it, and keep the result in the user's cache."""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from faultbox.node.simulation import STOP_PREFIX
from faultbox.plumbing import cache, installing
from faultbox.plumbing.errors import HarnessError, Skip

# The group ends when its input closes. That covers SIGKILL, and a Ctrl-C that comes before its id is known.
_WITH_A_LIFELINE = ("/bin/sh", "-c", 'exec 3<&0 </dev/null; (read _ <&3; kill -KILL 0) >&- 2>&- & exec "$@" 3<&-', "sh")


class Language(NamedTuple):
    name: str
    variable: str
    usual_compilers: tuple[str, ...]

    def compiler(self) -> list[str]:
        """Raises Skip if there is none."""
        chosen = shlex.split(os.environ.get(self.variable, ""))
        for name, *flags in [chosen] if chosen else ([name] for name in self.usual_compilers):
            if program := shutil.which(name):
                return [str(Path(program).absolute()), *flags]
        need = f"simulated GPUs need a {self.name} compiler"
        if chosen:
            raise Skip(f"{need}, and {self.variable} names {chosen[0]!r}, which is not here: fix or unset it")
        raise Skip(f"{need}: {installing.system_packages('gcc', 'g++')}, or name one in {self.variable}")


C, CPP = Language("C", "CC", ("cc", "gcc", "clang")), Language("C++", "CXX", ("g++", "clang++"))


def common_flags(include_folders: Iterable[Path]) -> list[str]:
    """None is about warnings: those are for `make lint`, and a newer compiler's must not fail a user's build."""
    return ["-fPIC", f'-DSTOP_PREFIX="{STOP_PREFIX}"', *(f"-isystem{folder}" for folder in include_folders)]


class BuildProgress(Protocol):
    def __call__(self, doing: str, done: int = 0, total: int = 0) -> None: ...


class Finished(NamedTuple):
    succeeded: bool
    lines: list[str]  # Of output and errors together.

    def complaint(self, *marks: str) -> str:
        """The first line that has one of the marks, or else the last."""
        lines = [line for line in self.lines if line.strip()] or ["it printed nothing"]
        return next((line for line in lines if any(mark in line for mark in marks)), lines[-1]).strip()


def run_step(
    command: Sequence[str | Path],
    folder: Path,
    environment: Mapping[str, str] = os.environ,
    on_line: Callable[[str], None] = lambda line: None,
) -> Finished:
    """Whatever ends the wait, as Ctrl-C does, also ends the program and all that it has started."""
    lines = []
    with subprocess.Popen(
        [*_WITH_A_LIFELINE, *command],
        cwd=folder,
        env={**environment, "LC_ALL": "C", "TMPDIR": str(folder)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            for line in process.stdout or ():
                lines.append(line.rstrip("\n"))
                on_line(line)
            return Finished(process.wait() == 0, lines)
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise


def run_compiler(command: Sequence[str], folder: Path, part: str) -> None:
    """What the machine lacks is a Skip. Any other failure is a HarnessError, in the compiler's words."""
    step = run_step(command, folder)
    if step.succeeded:
        return
    for line in step.lines:
        if "fatal error" in line and (".h: No such file" in line or ".h' file not found" in line):
            remedy = f"{installing.system_packages('libc6-dev')}, or reinstall torch's NVIDIA wheels"
            raise Skip(f"simulated GPUs need a header ({line.partition('fatal error: ')[2]}): {remedy}")
        if "error" in line and "-std=c++20" in line:
            raise Skip("simulated GPUs need C++20, as in g++ 11 or later: name such a compiler in CXX")
    raise HarnessError("\n".join([f"{part} did not compile:", shlex.join(command), *step.lines]))


def build_once(name: str, inputs: Iterable[Path], facts: Iterable[str], fill: Callable[[Path], None]) -> Path:
    """Unless the cache has it. `name` is kind/label/file. `fill` gets an empty folder, which then holds that file."""
    kind, label, file = name.split("/")
    library = cache.folder_for(kind, label, inputs, [*facts, *common_flags(())]) / file
    cache.require_executable()
    if not library.is_file():
        with cache.locked(library.parent):
            if not library.is_file():
                with cache.filling(library.parent) as fresh:
                    fill(fresh)
    return library
