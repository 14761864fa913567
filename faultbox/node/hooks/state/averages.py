"""Find the copies of a model that a job keeps beside the one that it trains, such as an exponential moving average.

No call of torch's marks one. So they are looked for among the variables of the job's own code, and named after those.
"""

from __future__ import annotations

import sys
import sysconfig
import types
from collections import deque
from typing import Any, Callable, Iterator

from ...collect.traces import is_harness_file
from ...protocol import Part

_DEEPEST = 6  # A trainer's list of callbacks, one of those, its helper, and that helper's tensors.
_MOST_OBJECTS = 20_000
_LONGEST = 5_000  # A longer list is a dataset.
_LIBRARIES = (sysconfig.get_path("stdlib"), "<")
_HOLDS_NO_STATE = (type, types.ModuleType, types.FunctionType, types.MethodType, str, bytes, int, float, type(None))


def find_copies(trained: list[Any], is_trained: Callable[[Any], bool]) -> dict[str, list[Any]]:
    """Each copy's tensors, by the expression that leads to it. `is_trained` tells a module that is no copy."""
    torch = sys.modules["torch"]
    shapes, own = {tuple(one.shape) for one in trained}, set(map(id, trained))
    copies: dict[str, list[Any]] = {}
    queue = deque((name, value, 0) for name, value in _jobs_variables())
    seen: set[int] = set()
    while queue and len(seen) < _MOST_OBJECTS:
        name, value, depth = queue.popleft()
        kind = type(value)  # Not isinstance, which would wake a lazy proxy.
        if id(value) in seen or issubclass(kind, (*_HOLDS_NO_STATE, torch.Tensor, torch.optim.Optimizer)):
            continue
        seen.add(id(value))
        idle = list(value.parameters()) if issubclass(kind, torch.nn.Module) and not is_trained(value) else []
        if idle and own.isdisjoint(map(id, idle)):
            # Apart, since a job may average the parameters and copy the buffers afresh at each step.
            copies[name], copies[f"{name}{Part.BUFFERS_OF_COPY}"] = idle, list(value.buffers())
            continue
        members = list(_members(name, value))
        tensors = [one for _, one in members if issubclass(type(one), torch.Tensor) and id(one) not in own]
        if issubclass(kind, (dict, list, tuple)) and tensors and shapes <= {tuple(one.shape) for one in tensors}:
            copies[name] = tensors
        elif depth < _DEEPEST:
            queue.extend((path, member, depth + 1) for path, member in members)
    return copies


def _jobs_variables() -> Iterator[tuple[str, Any]]:
    """In an order that does not turn on whether the job has resumed."""
    frames = []
    frame: types.FrameType | None = sys._getframe()
    while frame is not None:
        file = frame.f_code.co_filename
        if not (file.startswith(_LIBRARIES) or "-packages/" in file or is_harness_file(file)):
            frames.append(frame)
        frame = frame.f_back
    for frame in reversed(frames):
        for variables in (frame.f_globals, frame.f_locals):
            yield from sorted(
                (item for item in list(variables.items()) if item[0][:2] != "__"), key=lambda item: item[0]
            )


def _members(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if issubclass(type(value), (dict, list, tuple)):
        if len(value) <= _LONGEST:
            keyed = list(dict.items(value)) if isinstance(value, dict) else enumerate(value)
            yield from ((f"{name}[{key!r}]", one) for key, one in keyed if isinstance(key, (str, int)))
        return
    try:
        attributes = dict(object.__getattribute__(value, "__dict__"))
    except (AttributeError, TypeError):
        return
    attributes.update(attributes.pop("_modules", None) or {})
    yield from ((f"{name}.{key}", one) for key, one in attributes.items() if key not in ("_parameters", "_buffers"))
