"""Notice a process of the job that uses torch without the hooks."""

from __future__ import annotations

import contextlib
import os
from typing import Collection, Iterable

from .. import linux
from ..preloading import PATH_KEEPER
from ..protocol import AGENT_VARIABLE, STARTUP_FOLDER


class Escapes:
    def __init__(self) -> None:
        self.account: str | None = None  # Of the first one.
        # A fork has the hooks without saying so, and it has its parent's command line.
        self._hooked = {tuple(linux.command_line(os.getpid()))}

    def note_hooked(self, argv: Iterable[str]) -> None:
        self._hooked.add(tuple(argv))

    def look_among(self, pids: Iterable[int], hooked: Collection[int]) -> None:
        for pid in () if self.account else set(pids).difference(hooked):
            with contextlib.suppress(OSError):  # It has ended.
                argv = linux.command_line(pid)
                if not any(argv) or tuple(argv) in self._hooked or not _has_loaded_torch(pid):
                    continue
                self._hooked.update(tuple(linux.command_line(one)) for one in hooked)  # Ray's workers change theirs.
                if tuple(argv) not in self._hooked:
                    command = " ".join(os.path.basename(word) for word in argv[:4]).strip()
                    self.account = f"`{command}` ran torch without faultbox's hooks, because {_reason(pid)}"
                    return


def _has_loaded_torch(pid: int) -> bool:
    if not os.path.basename(os.readlink(f"/proc/{pid}/exe")).startswith("python"):
        return False
    with open(f"/proc/{pid}/maps", "rb") as file:
        return b"/libtorch_python.so" in file.read()


def _reason(pid: int) -> str:
    with open(f"/proc/{pid}/environ", "rb") as file:
        variables = dict(entry.partition("=")[::2] for entry in os.fsdecode(file.read()).split("\0"))
    if AGENT_VARIABLE not in variables:
        return "its environment was cleared, as by `env -i` or `sudo`; keep the variables that the job is started with"
    if variables.get("PYTHONPATH", "").startswith(STARTUP_FOLDER) or PATH_KEEPER in variables.get("LD_PRELOAD", ""):
        return "Python ignored PYTHONPATH, as it does with -I, -E or -S; start it without that option"
    return (
        "PYTHONPATH was replaced; add to its end, as in `PYTHONPATH=$PYTHONPATH:$PWD`, or let faultbox repair it, "
        "which needs a C compiler and what LD_PRELOAD holds"
    )
