"""Count the job's own collective calls and optimizer steps."""

from __future__ import annotations

import os
import sys
from datetime import timedelta
from typing import Any

from .. import torch_releases
from ..collect.inventory import relevant_variables
from ..protocol import BACKWARD, DDP, INIT, OPS, STEP, point
from ..wrapping import hide_from_dynamo
from . import link, rank
from .actions import HookedCall
from .after_import import after_import
from .fingerprints import fingerprint, sketch
from .points import hooked, pass_point


def patch_on_import() -> None:
    after_import("torch.version", _turn_recorder_on)
    # Before `torch.distributed` copies the names, so that `from torch.distributed import barrier` is covered.
    after_import("torch.distributed.distributed_c10d", _patch_c10d)
    after_import("torch.optim.optimizer", _patch_optimizers)
    after_import("torch.autograd", _patch_backward)
    after_import("torch.nn.parallel.distributed", _patch_ddp)
    after_import("torch.distributed.rendezvous", _patch_store)
    after_import("torch._dynamo", hide_from_dynamo)


def _turn_recorder_on(version: Any) -> None:
    for name, value in torch_releases.recorder_variables(version.__version__, os.environ).items():
        os.environ.setdefault(name, value)


def _patch_c10d(c10d: Any) -> None:
    for op in OPS:
        if hasattr(c10d, op):
            setattr(c10d, op, hooked(op, getattr(c10d, op), _collective))
    c10d.init_process_group = hooked(INIT, c10d.init_process_group, _init)
    c10d.new_group = hooked("new_group", c10d.new_group, _new_group)


def _patch_optimizers(module: Any) -> None:
    """torch passes each optimizer's `step` through this once. A step hook would be traced into compiled graphs."""
    if not hasattr(module.Optimizer, "profile_hook_step"):
        _patch_optimizers_of_torch_1(module.Optimizer)
        return
    with_torchs_hooks = module.Optimizer.profile_hook_step
    module.Optimizer.profile_hook_step = staticmethod(lambda step: hooked(STEP, with_torchs_hooks(step), _step))


def _patch_optimizers_of_torch_1(base: Any) -> None:
    add_torchs_hook = base._hook_for_profile

    def add_both(optimizer: Any) -> None:
        is_new = not getattr(type(optimizer).step, "hooked", False)
        add_torchs_hook(optimizer)
        if is_new:
            type(optimizer).step = hooked(STEP, type(optimizer).step, _step)

    base._hook_for_profile = add_both


def _patch_backward(autograd: Any) -> None:
    autograd.backward = hooked(BACKWARD, autograd.backward, _backward)


def _collective(call: HookedCall) -> Any:
    me = rank.current
    if me is None:
        return call.run()
    if not call.by_torch:
        me.calls[call.op] += 1
        call = pass_point(me, call, me.calls[call.op])
    me.recorder.calls += 1
    return _wait_in(me, call)


def _patch_store(rendezvous: Any) -> None:
    rendezvous._create_c10d_store = hooked("store", rendezvous._create_c10d_store, _with_fresh_keys)


def _with_fresh_keys(call: HookedCall) -> Any:
    """torchrun's store outlives a restart, with the dead ranks' addresses in it. Whether a rank reads one is a race."""
    store, attempt = call.run(), os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
    is_stale = attempt != "0" and os.environ.get("TORCHELASTIC_USE_AGENT_STORE") == "True"
    if is_stale and rank.current and rank.current.agent.plan.get("fresh_store"):
        return sys.modules["torch.distributed"].PrefixStore(f"attempt{attempt}", store)
    return store


def _patch_ddp(module: Any) -> None:
    model = module.DistributedDataParallel
    model._ddp_init_helper = hooked(DDP, model._ddp_init_helper, _counted)


def _counted(call: HookedCall) -> Any:
    if rank.current is not None:
        rank.current.calls[call.op] += 1
    return call.run()


def _step(call: HookedCall) -> Any:
    me = rank.current
    if me is None or _only_creates_state():
        return call.run()
    optimizer = call.args[0]
    me.steps[id(optimizer)] += 1
    if me.steps[id(optimizer)] > me.calls[STEP]:  # A job with two optimizers takes one step when both do.
        me.calls[STEP] += 1
        me.recorder.calls += 1
        pass_point(me, HookedCall(STEP, lambda optimizer: None, (optimizer,), {}), me.calls[STEP])
    if not me.agent.plan.get("fingerprints"):
        return call.run()
    before, result = fingerprint(optimizer), call.run()
    which = list(me.steps).index(id(optimizer))
    left = {"after": fingerprint(optimizer), "sketch": sketch(optimizer)}
    link.report("stepped", step=me.calls[STEP], optimizer=which, before=before, **left)
    return result


def _only_creates_state() -> bool:
    """Before it loads an optimizer's state, torch has it take a step of no length."""
    frame = sys._getframe()  # Walked by hand: dynamo would try to compile a helper of the standard library's.
    for _ in range(8):
        frame = frame.f_back or frame
        if frame.f_code.co_name == "_init_optim_state":
            return True
    return False


def _backward(call: HookedCall) -> Any:
    me = rank.current
    if me is None or me.in_backward:  # Activation checkpointing starts passes of its own.
        return call.run()
    step, me.backward_step = me.backward_step, me.calls[STEP] + 1
    call = pass_point(me, call, me.backward_step if me.backward_step != step else 0)
    me.in_backward = True
    try:
        return call.run()
    finally:
        me.in_backward = False


def _init(call: HookedCall) -> Any:
    number = call.argument("rank")
    number = os.environ.get("RANK", "") if number is None or number < 0 else str(number)
    if number.isdigit():
        rank.become(int(number))
    me = rank.current
    if me is None:
        return call.run()
    me.calls[INIT] += 1
    timeout = call.argument("timeout") and call.argument("timeout").total_seconds()
    link.report("joining", env=relevant_variables(os.environ), world_size=call.argument("world_size"), timeout=timeout)
    at = point(INIT, me.calls[INIT])
    return _make_group(me, call, me.hold(at).get("timeout") if at in me.points else None)


def _new_group(call: HookedCall) -> Any:
    return call.run() if rank.current is None else _make_group(rank.current, call)


def _make_group(me: rank.ThisRank, call: HookedCall, seconds: float | None = None) -> Any:
    seconds = seconds or me.agent.plan.get("timeout")
    result = _wait_in(me, call.replacing("timeout", timedelta(seconds=seconds)) if seconds else call)
    me.recorder.note_backends()
    return result


def _wait_in(me: rank.ThisRank, call: HookedCall) -> Any:
    me.recorder.open_calls += 1
    try:
        return call.run()
    finally:
        me.recorder.open_calls -= 1
