"""Count what decides whether a fault can hurt this job, beyond its steps, saves and calls."""

from __future__ import annotations

from typing import Any

from ..protocol import BY_TORCH, END_OF_DATA, LENIENT_DDP, in_a_row, in_group_of
from . import rank
from .actions import HookedCall
from .after_import import after_import
from .points import hooked


def patch_on_import() -> None:
    after_import("torch.nn.parallel.distributed", _patch_ddp)
    after_import("torch.utils.data.dataloader", _patch_loader)


def note_call(me: rank.ThisRank, call: HookedCall) -> None:
    if call.by_torch:
        me.calls[BY_TORCH] += 1
        return
    note_order(me, call.op)
    for value in (*call.args, *call.kwargs.values()):
        if type(value).__name__ == "ProcessGroup" and value.size() <= 2:
            me.calls[in_group_of(value.size(), call.op)] += 1


def note_order(me: rank.ThisRank, name: str) -> None:
    for earlier in me.latest:
        me.calls[in_a_row(earlier, name)] += 1
    me.latest = {*me.latest, name} if name == END_OF_DATA else {name}


def _patch_ddp(module: Any) -> None:
    model = module.DistributedDataParallel
    model._ddp_init_helper = hooked(LENIENT_DDP, model._ddp_init_helper, _wrapping_a_model)


def _wrapping_a_model(call: HookedCall) -> Any:
    model = call.args[0]
    if rank.current is not None and (model.find_unused_parameters or getattr(model, "static_graph", False)):
        rank.current.calls[LENIENT_DDP] += 1
    return call.run()


def _patch_loader(module: Any) -> None:
    batches = module._BaseDataLoaderIter
    batches.__next__ = hooked(END_OF_DATA, batches.__next__, _next_batch)


def _next_batch(call: HookedCall) -> Any:
    try:
        return call.run()
    except StopIteration:
        if rank.current is not None:
            rank.current.calls[END_OF_DATA] += 1
            note_order(rank.current, END_OF_DATA)
        raise
