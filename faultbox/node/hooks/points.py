"""Wrap one of torch's functions, and hold the rank at the points in its plan."""

from __future__ import annotations

import sys
from datetime import timedelta
from typing import Any, Callable

from ..protocol import point
from ..wrapping import wrapped
from . import actions, rank
from .actions import HookedCall
from .after_import import after_import
from .own_frames import drop_harness_frames
from .recorder import process_groups


def hooked(op: str, function: Callable[..., Any], handle: Callable[[HookedCall], Any]) -> Any:
    def handle_call(args: Any, kwargs: Any, caller: str) -> Any:
        return handle(HookedCall(op, function, args, kwargs, by_torch=caller.startswith("torch.")))

    return wrapped(function, handle_call, drop_harness_frames)


def hook_on_import(module: str, name: str, op: str, handle: Callable[[HookedCall], Any]) -> None:
    """`name` is a function's, or `Class.method`. A release of torch that lacks it is left as it is."""
    owner_name, _, function = name.rpartition(".")

    def patch(loaded: Any) -> None:
        owner = getattr(loaded, owner_name, None) if owner_name else loaded
        if owner is not None and hasattr(owner, function):
            setattr(owner, function, hooked(op, getattr(owner, function), handle))

    after_import(module, patch)


def pass_point(me: rank.ThisRank, call: HookedCall, occurrence: int) -> HookedCall:
    """The call to make in place of this one."""
    call = actions.apply_standing(call)
    at = point(call.op, occurrence)
    if at not in me.points:
        return call
    me.await_other_threads()
    orders = me.hold(at)
    if orders.timeout:
        _set_timeouts(timedelta(seconds=orders.timeout))
        if call.op == "monitored_barrier":  # It takes no notice of its group's timeout.
            call = call.replacing("timeout", timedelta(seconds=orders.timeout))
    for action in orders.actions:
        call = actions.ACTIONS[action.method](call, **action.arguments) or call
    return call


def _set_timeouts(timeout: timedelta) -> None:
    c10d = sys.modules["torch.distributed.distributed_c10d"]
    set_timeout = getattr(c10d, "set_timeout", None) or getattr(c10d, "_set_pg_timeout", None)
    if set_timeout is None:  # Before torch 2.3. The hang is ended from outside.
        return
    for group in process_groups():
        set_timeout(timeout, group)
