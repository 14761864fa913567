"""Tell this rank's observer what the job makes and runs. These wrappers are added only under `recovery`."""

from __future__ import annotations

import contextlib
import sys
import threading
from typing import Any, Iterator

from .. import link, rank
from ..actions import HookedCall
from ..points import hook_on_import
from .observer import Observer

_this_thread = threading.local()  # `in_forward` while a module runs.


def patch_on_import() -> None:
    hook_on_import("torch.nn.modules.module", "Module._call_impl", "forward", _forward)
    for module, method, kind in (
        ("torch.optim.optimizer", "Optimizer.__init__", "optimizer"),
        ("torch.amp.grad_scaler", "GradScaler.scale", "scaler"),
        ("torch.optim.lr_scheduler", "LRScheduler.__init__", "scheduler"),
        ("torch.optim.lr_scheduler", "ReduceLROnPlateau.__init__", "scheduler"),
    ):
        hook_on_import(module, method, kind, _made)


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


def _made(call: HookedCall) -> Any:
    result = call.run()
    if rank.current is not None and rank.current.observer is not None:
        rank.current.observer.note_made(call.op, call.args[0])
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
