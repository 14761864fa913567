"""What one rank knows of its training, and the report that it makes of each step.

All is taken before the gradients are applied. Their sum is the only thing that a correct restart may round otherwise.
"""

from __future__ import annotations

import random
import sys
import weakref
from typing import Any, Callable, Iterable, Iterator

from ...protocol import Part, RankFingerprint, StepReport
from .averages import find_copies
from .fingerprints import fingerprint, local_values, sketch
from .passes import ForwardPass, last_inputs, learnt_from

_SCHEDULE = ("last_epoch", "num_bad_epochs")


class Observer:
    def __init__(self, rank: int) -> None:
        self._rank = rank
        self._made: dict[str, list[weakref.ref[Any]]] = {"optimizer": [], "scheduler": [], "scaler": []}
        self._passes: list[ForwardPass] = []  # Since the last step.
        self._backward_passes = 0
        self._called: set[int] = set()  # Every module that has run with gradients on.
        self._parts: dict[str, RankFingerprint] = {}
        self._sketches: dict[str, list[float]] = {}

    def note_made(self, kind: str, made: Any) -> None:
        if not any(one is made for one in self._living(kind)):
            self._made[kind].append(weakref.ref(made))

    def note_call(self, module: Any) -> None:
        self._called.add(id(module))

    def note_forward(self, model: Any, inputs: list[Any]) -> ForwardPass:
        versions = [one._version for one in self._parameters()]
        self._passes.append(ForwardPass(model, inputs, fingerprint(_buffers([model])), self._backward_passes, versions))
        return self._passes[-1]

    def note_loss(self, losses: list[Any]) -> None:
        self._parts[Part.LOSS] = fingerprint(losses)

    def note_backward(self) -> None:
        self._backward_passes += 1
        for name, tensors in find_copies(self._parameters(), self._is_trained).items():
            self._record(part := f"{Part.COPY}{name}", tensors)  # On every rank, or one would seem a straggler.
            # A job saves rank 0's. Another rank's may have followed that rank's own buffers.
            if not tensors or (self._rank and not any(hasattr(one, "placements") for one in tensors)):
                del self._parts[part], self._sketches[part]

    def before_step(self) -> None:
        groups = [group for optimizer in self._living("optimizer") for group in optimizer.param_groups]
        self._parts.update(self._left())
        self._parts[Part.RATES] = fingerprint(rate for group in groups for rate in _rates(group))
        schedulers = sorted([getattr(one, name, 0) for name in _SCHEDULE] for one in self._living("scheduler"))
        self._parts[Part.SCHEDULE] = fingerprint(schedulers)
        scalers = [one for one in self._living("scaler") if one.is_enabled() and one._scale is not None]
        self._parts[Part.SCALER] = fingerprint(each for one in scalers for each in (one._scale, one._growth_tracker))

    def after_step(self, optimizer: Any, is_first: bool) -> StepReport:
        """A step that is given a closure makes its passes inside, so what those bring is taken only now."""
        trained = self._parameters()
        gradients = [one.grad for one in parameters_of(optimizer) if one.grad is not None]
        self._record(Part.GRADIENT, gradients)
        if is_first:
            self._record_passes(learnt_from(self._passes), set(map(id, trained)))
            self._parts.update(
                (f"{Part.RANDOM}{name}", fingerprint([state()])) for name, state in _generators().items()
            )
        report: StepReport = {
            "parts": self._parts if is_first else {Part.GRADIENT: self._parts[Part.GRADIENT]},
            "sketches": self._sketches if is_first else {Part.GRADIENT: self._sketches[Part.GRADIENT]},
            "left": self._left(),
            "is_finite": all(bool(local_values(one).isfinite().all()) for one in trained),
        }
        self._parts, self._sketches, self._passes = {}, {}, []
        return report

    def _record_passes(self, passes: list[ForwardPass], trained: set[int]) -> None:
        if passes:
            self._parts[Part.BUFFERS] = passes[0].buffers
            if self._rank:  # A job saves rank 0's, which DDP was about to send to the others.
                self._parts[Part.BUFFERS].update({"whole": [], "shards": 0})
        if inputs := last_inputs(passes):
            self._record(Part.DATA, inputs)
        models = list({id(one.model): one.model for one in passes}.values())
        self._parts[Part.BUFFERS_IN_USE] = fingerprint(_buffers(models))
        others = (one for model in models for one in model.parameters() if id(one) not in trained)
        self._parts[Part.FROZEN] = fingerprint(others)

    def _record(self, part: str, tensors: list[Any]) -> None:
        self._parts[part], self._sketches[part] = fingerprint(tensors), sketch(tensors, self._rank)

    def _living(self, kind: str) -> list[Any]:
        return [one for one in (reference() for reference in self._made[kind]) if one is not None]

    def _parameters(self) -> list[Any]:
        return list({id(one): one for each in self._living("optimizer") for one in parameters_of(each)}.values())

    def _left(self) -> dict[str, RankFingerprint]:
        """What a step changes, and the next must find."""
        values = (value for optimizer in self._living("optimizer") for value in _own_state(optimizer))
        return {Part.PARAMETERS: fingerprint(self._parameters()), Part.OPTIMIZER: fingerprint(_numbers(values))}

    def _is_trained(self, module: Any) -> bool:
        was_called = any(id(one) in self._called for one in module.modules())
        return was_called and any(one.requires_grad for one in module.parameters())


def parameters_of(optimizer: Any) -> list[Any]:
    return [one for group in optimizer.param_groups for one in group["params"]]


def _own_state(optimizer: Any) -> Iterator[Any]:
    """One that wraps another may show that one's state, or keep the copy of it that was loaded."""
    wrapped = [one for one in vars(optimizer).values() if isinstance(one, sys.modules["torch"].optim.Optimizer)]
    for parameter in parameters_of(optimizer):
        state, *others = (one.state.get(parameter) or {} for one in (optimizer, *wrapped))
        yield from (state[key] for key in sorted(set(state).difference(*others), key=str))


def _numbers(values: Iterable[Any]) -> list[Any]:
    torch = sys.modules["torch"]
    leaves = torch.utils._pytree.tree_leaves(list(values))
    return [one for one in leaves if torch.is_tensor(one) or type(one) in (int, float)]


def _rates(group: dict[str, Any]) -> list[Any]:
    """What schedules change."""
    return _numbers(group.get(key) for key in ("lr", "momentum", "betas", "weight_decay"))


def _buffers(models: list[Any]) -> list[Any]:
    """Those that belong in a checkpoint."""
    return [
        buffer
        for model in models
        for module in model.modules()
        for name, buffer in module._buffers.items()
        if buffer is not None and name not in module._non_persistent_buffers_set
    ]


def _generators() -> dict[str, Callable[[], Any]]:
    torch, numpy = sys.modules["torch"], sys.modules.get("numpy.random")
    generators = {"torch": torch.get_rng_state, "python": random.getstate}
    if torch.cuda.is_initialized():
        generators["cuda"] = torch.cuda.get_rng_state
    if numpy is not None:
        generators["numpy"] = lambda: [numpy.get_state()[1].tobytes(), numpy.get_state()[2]]
    return generators
