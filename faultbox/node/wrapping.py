"""Wrap one of torch's functions so that `torch.compile` makes the same graphs as it would without the wrapper.

While dynamo traces a caller, the wrapper is a plain call. When it really runs, dynamo leaves its frame alone, and
those of all that the hooks may call. It may still trace through this file.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from typing import Any, Callable

from .protocol import PACKAGE_FOLDER

Handler = Callable[[Any, Any, str], Any]  # Gets the call's arguments, its keywords and the name of the calling module.
_TRACEABLE = (os.path.basename(__file__), "simulation", "workloads")
_is_traced: Callable[[], bool] = bool  # False, until dynamo is loaded.


def wrapped(function: Callable[..., Any], handle: Handler, on_error: Callable[[BaseException], None]) -> Any:
    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if _is_traced():
            return function(*args, **kwargs)
        try:
            return handle(args, kwargs, sys._getframe(1).f_globals.get("__name__") or "")
        except BaseException as error:
            on_error(error)
            raise

    return wrapper


def hide_from_dynamo(dynamo: Any) -> None:
    global _is_traced
    with contextlib.suppress(AttributeError, KeyError):  # Before torch 2.3. The job must run all the same.
        _is_traced = sys.modules["torch.compiler"].is_dynamo_compiling
        dynamo.eval_frame.skip_code(wrapped(print, print, print).__code__)
        hidden = set(os.listdir(PACKAGE_FOLDER)).difference(_TRACEABLE)
        dynamo.trace_rules.SKIP_DIRS += [os.path.join(PACKAGE_FOLDER, name) for name in sorted(hidden)]
        dynamo.trace_rules._recompile_re()
