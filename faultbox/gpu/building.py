"""Run the programs that a build takes, and tell how far it has come."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

# The group ends when its input closes. That covers SIGKILL, and a Ctrl-C that comes before its id is known.
_WITH_A_LIFELINE = ("/bin/sh", "-c", 'exec 3<&0 </dev/null; (read _ <&3; kill -KILL 0) >&- 2>&- & exec "$@" 3<&-', "sh")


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
