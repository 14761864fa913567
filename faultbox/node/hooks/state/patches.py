"""Tell this rank's observer what the job makes and runs. These wrappers are added only under `recovery`."""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
from typing import Any, Iterator

from .. import link, rank
from ..actions import HookedCall
from ..after_import import after_import
from ..points import hooked
from .observer import Observer

_this_thread = threading.local()  # `in_forward` while a module runs.


def patch_on_import() -> None:
    after_import("torch.nn.modules.module", lambda module: _wrap(module.Module, "_call_impl", _forward))
    after_import("torch.optim.optimizer", lambda module: _note(module.Optimizer, "__init__", "optimizer"))
    after_import("torch.amp.grad_scaler", lambda module: _note(module.GradScaler, "scale", "scaler"))
    after_import("torch.optim.lr_scheduler", _note_schedulers)


@contextlib.contextmanager
def observing(me: rank.ThisRank) -> Iterator[Observer]:
    """What goes wrong in here is no failure of the job's, so the job goes on and the verdict is `error`."""
    assert me.observer is not None
    try:
        yield me.observer
    except Exception as error:
        if not _is_the_jobs_own(error):
            link.report("unobserved", reason=repr(error))


def _is_the_jobs_own(error: Exception) -> bool:
    """Copying from a GPU brings out an error of the work before it, which the job is about to meet too."""
    return "CUDA" in str(error) or "NCCL" in str(error)


def _wrap(owner: type, method: str, handle: Any) -> None:
    setattr(owner, method, hooked(method, getattr(owner, method), handle))


def _note(owner: type, method: str, kind: str) -> None:
    _wrap(owner, method, functools.partial(_made, kind))


def _note_schedulers(module: Any) -> None:
    for name in ("LRScheduler", "ReduceLROnPlateau"):
        if hasattr(module, name):
            _note(getattr(module, name), "__init__", "scheduler")


def _made(kind: str, call: HookedCall) -> Any:
    result = call.run()
    if rank.current is not None and rank.current.observer is not None:
        rank.current.observer.note_made(kind, call.args[0])
    return result


def _forward(call: HookedCall) -> Any:
    me = rank.current
    if me is None or me.observer is None or me.in_backward or not sys.modules["torch"].is_grad_enabled():
        return call.run()
    me.observer.note_call(call.args[0])
    if getattr(_this_thread, "in_forward", False):
        return call.run()
    forward_pass = None
    with observing(me) as observer:
        forward_pass = observer.note_forward(call.args[0], call.args[1:], call.kwargs)
    _this_thread.in_forward = True
    try:
        output = call.run()
    finally:
        _this_thread.in_forward = False
    if forward_pass is not None:
        with observing(me):
            forward_pass.follow(output)
    return output
