"""torch's functional collectives, which DTensor uses. Each counts as the op of `torch.distributed` that it runs."""

from __future__ import annotations

import sys
import threading
from typing import Any, Callable, Iterable

from ..wrapping import wrapped
from .actions import HookedCall
from .after_import import after_import
from .own_frames import drop_harness_frames

_MODULE = "torch.distributed._functional_collectives"
_GATHER, _SCATTER, _ALL_TO_ALL = "all_gather_into_tensor", "reduce_scatter_tensor", "all_to_all_single"
_OPS = {
    "broadcast": "broadcast",
    **dict.fromkeys(("all_reduce", "all_reduce_coalesced"), "all_reduce"),
    **dict.fromkeys(("all_to_all_single", "all_to_all_single_autograd"), _ALL_TO_ALL),
    **dict.fromkeys(("all_gather_single", "all_gather_single_coalesced"), _GATHER),
    **dict.fromkeys(("reduce_scatter_single", "reduce_scatter_single_coalesced"), _SCATTER),
}
# Where a release has the names above, these only call them, and warn with the caller's line.
_FORMER_OPS = {
    **dict.fromkeys(("all_gather_tensor", "all_gather_tensor_autograd", f"{_GATHER}_coalesced"), _GATHER),
    **dict.fromkeys((_SCATTER, f"{_SCATTER}_autograd", f"{_SCATTER}_coalesced"), _SCATTER),
}
_callers: set[int] = set()  # The threads that are in one, which may call another.


class FunctionalCall(HookedCall):
    """It returns its result, and its group may be given as a mesh or by a name."""

    def group(self) -> Any:
        module, given = sys.modules[_MODULE], self._bound().arguments
        resolve = getattr(module, "_resolve_group", None) or module._resolve_group_name  # By the release.
        group = resolve(given["group"], given.get("tag", ""))
        return module.c10d._resolve_process_group(group) if isinstance(group, str) else group

    def named_groups(self) -> Iterable[Any]:
        return [self.group()]

    def result_if_skipped(self) -> Any:
        """The rank's own values, in the shape that the job expects."""
        own, dimension = next(iter(self._bound().arguments.values())), self.argument("scatter_dim")
        if isinstance(own, (list, tuple)):
            return [self._from_own(one, dimension[index] if dimension else 0) for index, one in enumerate(own)]
        return self._from_own(own, dimension or self.argument("gather_dim") or 0)

    def result_if_replaced(self, other_result: Any) -> Any:
        return self.result_if_skipped()

    def _from_own(self, tensor: Any, dimension: int) -> Any:
        group, rows = self.group(), self.argument("output_split_sizes")
        if self.op == _GATHER:
            return sys.modules["torch"].cat([tensor] * group.size(), dimension)
        if self.op == _SCATTER:
            return tensor.chunk(group.size(), dimension)[group.rank()].clone()
        return tensor.clone() if rows is None else tensor.new_zeros(sum(rows), *tensor.shape[1:])


def patch_on_import(handle: Callable[[HookedCall], Any]) -> None:
    def patch(module: Any) -> None:
        for name, op in (_OPS if hasattr(module, "all_gather_single") else {**_OPS, **_FORMER_OPS}).items():
            if hasattr(module, name):
                setattr(module, name, _hooked(op, getattr(module, name), handle))

    after_import(_MODULE, patch)


def _hooked(op: str, function: Callable[..., Any], handle: Callable[[HookedCall], Any]) -> Any:
    def handle_call(args: Any, kwargs: Any, caller: str) -> Any:
        thread = threading.get_ident()
        if thread in _callers or sys.modules[_MODULE]._are_we_tracing():  # A call on fake tensors reaches no peer.
            return function(*args, **kwargs)
        _callers.add(thread)
        try:
            return handle(FunctionalCall(op, function, args, kwargs))
        finally:
            _callers.discard(thread)

    return wrapped(function, handle_call, drop_harness_frames)
