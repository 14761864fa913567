"""Count what decides whether a fault can hurt this job, beyond its steps, saves and calls."""

from __future__ import annotations

from typing import Any

from ..protocol import BY_TORCH, DDP, END_OF_DATA, LENIENT_DDP, in_a_row, in_group_of
from . import rank
from .actions import HookedCall


def note_call(me: rank.ThisRank, call: HookedCall) -> None:
    if call.by_torch:
        me.calls[BY_TORCH] += 1
        return
    note_order(me, call.op)
    for group in call.named_groups() if me.agent.plan.temporary else ():  # Under `watch`, nobody asks.
        if group.size() <= 2:
            me.calls[in_group_of(group.size(), call.op)] += 1


def note_order(me: rank.ThisRank, name: str) -> None:
    for earlier in me.latest:
        me.calls[in_a_row(earlier, name)] += 1
    me.latest = {*me.latest, name} if name == END_OF_DATA else {name}


def wrapping_a_model(call: HookedCall) -> Any:
    if (me := rank.current) is not None:
        me.calls[DDP] += 1
        if call.args[0].find_unused_parameters or getattr(call.args[0], "static_graph", False):
            me.calls[LENIENT_DDP] += 1
    return call.run()


def next_batch(call: HookedCall) -> Any:
    try:
        return call.run()
    except StopIteration:
        if rank.current is not None:
            rank.current.calls[END_OF_DATA] += 1
            note_order(rank.current, END_OF_DATA)
        raise
