"""A CUDA graph repeats its work without the Python that made it, and nothing may be read from a GPU during a capture.

So the hooks only note what a capture holds, and do their work at each replay.
"""

from __future__ import annotations

import weakref
from typing import Any, Callable

from ..protocol import STEP
from .actions import HookedCall
from .points import hook_on_import


class GraphContents:
    """It must not keep the job's objects alive. They may hold the graph, and NCCL waits for its graphs to end."""

    def __init__(self) -> None:
        self.optimizers: list[weakref.ref[Any]] = []  # One for each step.
        self.passes: list[Callable[[], Callable[[], None]]] = []  # Each is called before a replay, its result after.


capturing: GraphContents | None = None
_contents: weakref.WeakKeyDictionary[Any, GraphContents] = weakref.WeakKeyDictionary()


def patch_on_import(handle_step: Callable[[HookedCall], Any]) -> None:
    handlers: dict[str, Callable[[HookedCall], Any]] = {
        "capture_begin": _begin,
        "capture_end": _end,
        "replay": lambda call: _replay(call, handle_step),
    }
    for name, handle in handlers.items():
        hook_on_import("torch.cuda.graphs", f"CUDAGraph.{name}", name, handle)


def _begin(call: HookedCall) -> Any:
    global capturing
    result = call.run()
    capturing = _contents[call.args[0]] = GraphContents()
    return result


def _end(call: HookedCall) -> Any:
    global capturing
    capturing = None
    return call.run()


def _replay(call: HookedCall, handle_step: Callable[[HookedCall], Any]) -> None:
    contents = _contents.get(call.args[0]) or GraphContents()

    def replay(optimizer: Any = None) -> None:
        endings = [begin() for begin in contents.passes]
        call.run()
        for end in endings:
            end()

    optimizers = [one for one in (reference() for reference in contents.optimizers) if one is not None]
    if not optimizers:
        replay()
    for index, optimizer in enumerate(optimizers):  # As with a closure, the first step has all the work inside it.
        handle_step(HookedCall(STEP, (lambda optimizer: None) if index else replay, (optimizer,), {}))
