"""Tell this rank's observer what the job makes and runs. These wrappers are added only under `recovery`."""

from __future__ import annotations

import contextlib
import sys
import threading
import weakref
from typing import Any, Callable, Iterator

from .. import graphs, link, rank
from ..actions import HookedCall
from ..points import hook_on_import
from .fingerprints import fingerprint, local_values
from .observer import Observer
from .passes import ForwardPass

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
        inputs = [one for one in _tensors_in((call.args[1:], call.kwargs)) if not one.requires_grad]
        if graphs.capturing:
            forward_pass = _capture_forward(me, graphs.capturing, call.args[0], inputs)
        else:
            forward_pass = observer.note_forward(call.args[0], _read(inputs))
    _this_thread.in_forward = True
    try:
        output = call.run()
    finally:
        _this_thread.in_forward = False
    if forward_pass is not None:
        with observing(me):
            forward_pass.follow(output)
    return output


def observe_backward(me: rank.ThisRank, given: Any) -> None:
    with observing(me) as observer:
        if graphs.capturing:
            _capture_backward(me, graphs.capturing, _tensors_in(given))
        else:
            observer.note_loss(_tensors_in(given))
            observer.note_backward()


def _tensors_in(values: Any) -> list[Any]:
    torch = sys.modules["torch"]
    return list(filter(torch.is_tensor, torch.utils._pytree.tree_leaves(values)))


def _read(tensors: list[Any]) -> list[Any]:
    return [local_values(one).clone() for one in tensors]


def _capture_forward(me: rank.ThisRank, graph: graphs.GraphContents, model: Any, inputs: list[Any]) -> ForwardPass:
    """The graph makes copies of the inputs, to be read after each replay. The result only learns whether it is idle."""
    copies, living = [one.clone() for one in inputs], weakref.ref(model)
    captured = ForwardPass(None, [], fingerprint(()), 0, [])

    def begin() -> Callable[[], None]:
        read: list[Any] = []
        if living() is not None and not getattr(_this_thread, "in_forward", False):
            with observing(me) as observer:
                observer.note_forward(living(), read).is_idle = captured.is_idle

        def end() -> None:
            with observing(me):
                read.extend(_read(copies))

        return end

    graph.passes.append(begin)
    return captured


def _capture_backward(me: rank.ThisRank, graph: graphs.GraphContents, losses: list[Any]) -> None:
    copies = [one.detach().clone() for one in losses]

    def begin() -> Callable[[], None]:
        with observing(me) as observer:
            observer.note_backward()
        return end

    def end() -> None:
        with observing(me) as observer:
            observer.note_loss(copies)

    graph.passes.append(begin)
