"""Pass on how each child process ended. Only its parent can know, and launchers do not tell of an exit 0."""

from __future__ import annotations

import functools
from typing import Any

from ..messages import ChildReaped
from . import link
from .after_import import after_import


def patch_on_import() -> None:
    after_import("subprocess", lambda module: _report_after(module.Popen, "_handle_exitstatus"))
    after_import("multiprocessing.popen_fork", lambda module: _report_after(module.Popen, "poll"))


def _report_after(popen: type, name: str) -> None:
    method = getattr(popen, name)

    @functools.wraps(method)
    def reporting(process: Any, *args: Any, **kwargs: Any) -> Any:
        was_running = process.returncode is None
        result = method(process, *args, **kwargs)
        if was_running and process.returncode is not None:
            link.tell(ChildReaped(process.pid, process.returncode))
        return result

    setattr(popen, name, reporting)
