"""Code that is compiled for a GPU cannot run. So `torch.compile` runs eagerly, and says so."""

from __future__ import annotations

import functools
import sys
from typing import Any

from ..hooks.after_import import after_import
from .notes import note

RUNS_EAGERLY = "torch.compile ran eagerly, since simulated GPUs run no compiled code"


def patch_on_import() -> None:
    after_import("torch", _announce_compile)
    after_import("torch._dynamo", lambda dynamo: dynamo.set_stance("force_eager"))


def _announce_compile(torch: Any) -> None:
    compile = torch.compile

    @functools.wraps(compile)
    def announced(*arguments: Any, **keywords: Any) -> Any:
        caller = sys._getframe(1).f_globals.get("__name__") or ""
        if not caller.startswith("torch.") or caller == "torch.nn.modules.module":  # Not for torch's own decorators.
            note(RUNS_EAGERLY)
        return compile(*arguments, **keywords)

    torch.compile = announced
