"""Count the checkpoints that a rank writes, and pause it in the middle of one, or just after.

A save to a file that outlives the run is never paused, and is shielded from the faults that strike elsewhere.
"""

from __future__ import annotations

import contextlib
import io
import os
import resource
import signal
import threading
from typing import Any, Callable, Iterator, NamedTuple

from ..lasting import outlives_the_run, written_whole
from ..protocol import BEFORE_LASTING_SAVE, LASTING_SAVE, SAVE, SAVED, point, points_of_save
from . import link, rank
from .actions import HookedCall
from .copies import Copies
from .points import hook_on_import, pass_point

_BYTES_BEFORE_THE_PAUSE = 64
_WHOLE_NOTE = "saves to files that outlive the run were never left half written, as in production they could be"
_this_thread = threading.local()  # Its `save` is the number of the one under way, and `paused` whether it has been.


class _Destination(NamedTuple):
    path: str | None  # None for a stream or a URL, which may lead anywhere.
    redirected: Callable[[str], HookedCall] | None = None  # The same save to another path, if it writes one file.
    opened: Any = None  # The file, if the job has opened it, and so emptied it, already.


def patch_on_import() -> None:
    for module, function, handle in (
        ("torch.serialization", "save", _torch_save),
        ("torch.serialization", "_save", _records),
        ("torch.distributed.checkpoint.state_dict_saver", "_save_state_dict", _distributed_save),
        ("safetensors.torch", "serialize_file", _safetensors_save),
    ):
        hook_on_import(module, function, SAVE, handle)


def _saving(call: HookedCall, to: _Destination, before: Callable[[rank.ThisRank], None] | None = None) -> Any:
    me = rank.current
    if me is None or getattr(_this_thread, "save", None):  # A distributed checkpoint calls torch.save for each tensor.
        return call.run()
    me.calls[SAVE] += 1
    lasts = _lasts(me, to.path)
    _this_thread.save, _this_thread.paused = me.calls[SAVE], lasts
    try:
        if lasts:
            return _lasting_save(me, call, to)
        if before and point(SAVE, _this_thread.save) in me.points:
            before(me)
        result = call.run()
        _pause(me)  # If it wrote in some way that is not known here.
        # A run with no fault shows `explore` where checkpoints end up.
        if to.path and (not me.points or me.points & {BEFORE_LASTING_SAVE, point(SAVED, _this_thread.save)}):
            _copies.follow(to.path, _this_thread.save)
        elif to.path:
            _copies.forget(to.path)
        if point(SAVED, _this_thread.save) in me.points:
            if to.opened:
                to.opened.flush()
            pass_point(me, HookedCall(SAVED, lambda path: None, (to.path,), {}), _this_thread.save)
        return result
    finally:
        _this_thread.save = 0


def _lasts(me: rank.ThisRank, path: str | None) -> bool:
    plan = me.agent.plan
    return bool(plan.temporary) and (path is None or outlives_the_run(path, plan.temporary, plan.overlays))


def _before_copy(number: int, path: str) -> None:
    me = rank.current
    if me is not None and _lasts(me, path):
        me.calls[LASTING_SAVE] += 1
        link.report(LASTING_SAVE, number=number, path=path, is_copy=True)
        if me.points:
            me.hold(BEFORE_LASTING_SAVE)


_copies = Copies(_before_copy)


def _lasting_save(me: rank.ThisRank, call: HookedCall, to: _Destination) -> Any:
    me.calls[LASTING_SAVE] += 1
    link.report(
        LASTING_SAVE, number=_this_thread.save, path=os.path.realpath(to.path) if to.path else "a stream or URL"
    )
    if me.points:
        link.report("simulation-note", text=_WHOLE_NOTE)
    if to.opened is None and me.points & {BEFORE_LASTING_SAVE, *points_of_save(_this_thread.save)}:
        me.hold(BEFORE_LASTING_SAVE)  # If a fault is refused, the job ends here.
    with me.before_any_fault():
        if to.path and to.redirected:
            with written_whole(to.path, me.agent.plan.folder) as draft:
                return to.redirected(draft).run()
        if to.opened is None:
            return call.run()
        with _sigterm_put_off():
            result = call.run()
            to.opened.flush()
            return result


@contextlib.contextmanager
def _sigterm_put_off() -> Iterator[None]:
    """A launcher sends it to a failed rank's siblings."""
    handler, received = signal.getsignal(signal.SIGTERM), []
    if handler is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGTERM, lambda number, frame: received.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, handler)
        if received:
            signal.raise_signal(signal.SIGTERM)


def _pause(me: rank.ThisRank) -> None:
    if not _this_thread.paused:
        _this_thread.paused = True
        pass_point(me, HookedCall(SAVE, lambda: None, (), {}), _this_thread.save)


def _torch_save(call: HookedCall) -> Any:
    file = call.args[1] if len(call.args) > 1 else call.kwargs.get("f")
    if isinstance(file, io.BytesIO):  # As when a tensor is pickled.
        return call.run()
    if isinstance(file, (str, os.PathLike)):
        return _saving(call, _Destination(os.fsdecode(file), lambda path: call.replacing("f", path)))
    if not hasattr(file, "flush"):  # torch refuses it.
        return call.run()
    try:
        path = f"/proc/self/fd/{file.fileno()}"
    except (AttributeError, OSError, ValueError):
        path = None
    return _saving(call, _Destination(path, opened=file))


def _records(call: HookedCall) -> Any:
    """After these, the archive still lacks its directory."""
    result = call.run()
    if rank.current is not None and getattr(_this_thread, "save", None):
        _pause(rank.current)
    return result


def _distributed_save(call: HookedCall) -> Any:
    folder = str(getattr(call.argument("storage_writer"), "path", ""))
    is_local = folder and "://" not in folder
    return _saving(call, _Destination(f"{folder}/__{os.environ.get('RANK', 0)}_0.distcp" if is_local else None))


def _safetensors_save(call: HookedCall) -> Any:
    def write_a_part(me: rank.ThisRank) -> None:
        """It is one call into native code. So let that run into a limit, which leaves what a kill there would."""
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (_BYTES_BEFORE_THE_PAUSE, limits[1]))
        with contextlib.suppress(Exception):
            call.run()
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        _pause(me)

    tensors, file, *rest = call.args
    to = _Destination(os.fsdecode(file), lambda path: call.changed(args=(tensors, path, *rest)))
    return _saving(call, to, write_a_part)
