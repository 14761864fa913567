"""Which of a job's processes are at work."""

from __future__ import annotations

import os
import re
import time
from typing import Collection, NamedTuple

from .. import linux

_COMPILER = re.compile(r"cc1|cc1plus|cicc|ptxas|cudafe\+\+|nvcc|nvlink|hipcc|clang.*|rustc|lto1.*|as|ld(\.\w+)?")


class Activity:
    """Tells a process that computes, or would if it got a core, from one that waits."""

    def __init__(self, pid: int, was_busy: bool = False) -> None:
        self.pid, self.was_busy = pid, was_busy
        self._last: tuple[float, linux.Status | None] = (time.monotonic(), None)

    def busy(self) -> bool:
        (then, before), (now, after) = self._last, (time.monotonic(), linux.status(self.pid))
        self._last = now, after
        if before is None or after is None:
            return after is not None
        runnable = before.state in "RD" and after.state in "RD"
        computes = runnable or after.cpu_seconds - before.cpu_seconds > max(0.015, 0.2 * (now - then))
        # It has come to rest only once no thread is left that waits for a core.
        self.was_busy = computes or (self.was_busy and linux.has_runnable_thread(self.pid))
        return self.was_busy


class Work(NamedTuple):
    busy: set[int]
    helped: set[int]  # Those of the given processes below which another is busy.
    is_compiling: bool


class Helpers:
    """Follows what the job's processes have started: compilers, data loaders, an `unzip`."""

    def __init__(self) -> None:
        self._activities: dict[int, Activity] = {}
        self._strangers: set[int] = set()  # Other nodes' processes may be many.

    @property
    def pids(self) -> Collection[int]:
        """All processes below this one, as last seen."""
        return self._activities.keys()

    def work_for(self, principals: Collection[int]) -> Work:
        family = linux.family(os.getpid(), self._strangers)
        known, self._activities = self._activities, {pid: self._activities.get(pid) or Activity(pid) for pid in family}
        nearest: dict[int, int] = {}
        busy, helped, is_compiling = set(), set(), False
        for pid, status in family.items():
            nearest[pid] = pid if pid in principals else nearest.get(status.parent, 0)
            is_compiler = _COMPILER.fullmatch(status.name) is not None
            # A build is many short processes. Any other that has only just begun may be a poll.
            if self._activities[pid].busy() and (pid in known or is_compiler):
                busy.add(pid)
                if pid not in principals:
                    helped.add(nearest[pid])
                    is_compiling |= is_compiler
        return Work(busy, helped - {0}, is_compiling)
