"""A scenario's `recovery`, and what is observed of a job in order to judge it."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct, field

from faultbox.model.job import Index


class Bounds(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    at_least: Annotated[float, Meta(ge=0)] | None = None
    at_most: Annotated[float, Meta(ge=0)] | None = None


class Recovery(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What must hold, beyond the job ending well. A number is exact."""

    restarts: Index | Bounds | None = None
    resumed_from: Index | Bounds | None = None
    lost_steps: Index | Bounds | None = None
    downtime_seconds: Annotated[float, Meta(ge=0)] | Bounds | None = None
    same_as_control: bool | None = None


class Recovered(Struct, kw_only=True):
    """The same, as measured. None where there was nothing to measure."""

    restarts: int
    resumed_from: int | None = None
    lost_steps: int | None = None
    downtime_seconds: float | None = None  # Also None where faultbox's warm start would have shortened it.
    same_as_control: bool | None = None
    not_restored: list[str] = []  # In the words of `Lost`.


class Lost:
    """What a restart can lose."""

    PARAMETERS, OPTIMIZER, BUFFERS = "parameters", "optimizer state", "buffers"
    SCHEDULE, SCALER, RANDOM, DATA = "learning-rate schedule", "gradient scaler", "random state", "data position"
    OTHER = "other state"

    @staticmethod
    def copy(variable: str) -> str:
        return f"averaged copy ({variable})"

    @classmethod
    def in_words(cls, lost: Sequence[str]) -> str:
        """To follow "without"."""
        unusual = {cls.OPTIMIZER: "the optimizer's state", cls.OTHER: "some state that its steps depend on"}
        *others, last = (unusual.get(name, f"its {name}") for name in lost)
        return f"{', '.join(others)} and {last}" if others else last


class Fingerprint(Struct, array_like=True, frozen=True):
    """Of one part of the state, over all ranks. Each is equal only if every bit is."""

    by_rank: str
    merged: str  # The same however many ranks hold it.


class State(Struct, kw_only=True):
    """What a step started from and what it saw, by the names of `Part`."""

    ranks: int = 0
    parts: dict[str, Fingerprint] = {}
    left: dict[str, Fingerprint] = {}  # After the step.
    sketches: dict[str, list[float]] = {}  # Near sketches are of near tensors.
    is_finite: bool = True


class Step(Struct, array_like=True):
    """An optimizer step of the job."""

    before: str  # The merged fingerprint of the parameters, as is the next.
    after: str
    sketch: list[float]  # Of the parameters, in a bundle that has no `state`.
    at: float  # Seconds since the job started.
    is_complete: bool = True  # If not, only some ranks took it before a failure. One of them may have saved it.
    state: State = field(default_factory=State)

    def merged(self, part: str) -> str | None:
        return self.state.parts[part].merged if part in self.state.parts else None

    def differs(self, other: "Step", part: str, *, by_rank: bool = True) -> bool:
        """A part that only one of them has is not compared."""
        ours, theirs = self.state.parts.get(part), other.state.parts.get(part)
        if ours is None or theirs is None:
            return False
        return ours.by_rank != theirs.by_rank if by_rank else ours.merged != theirs.merged


class Disturbance(Struct, array_like=True):
    """When a fault was at work."""

    fault: str
    attempt: int
    start: float
    end: float


class Training(Struct, kw_only=True):
    """How a job's training went, as its hooks saw it."""

    attempts: list[list[Step]] = []
    disturbances: list[Disturbance] = []
    controls: list[list[Step]] = []  # Runs with no fault.
    held_seconds: float = 0  # For which faultbox kept restarted ranks waiting.
    is_timed_as_in_production: bool = True
    unobserved: str = ""  # What went wrong in the hooks, if anything did.

    @property
    def has_state(self) -> bool:
        """The first bundles hold only the parameters."""
        return all(step.state.ranks for steps in (*self.attempts, *self.controls) for step in steps)


class Stretch(Struct, kw_only=True):
    """The steps that one attempt made, numbered through the whole job."""

    resumed_from: int
    reached: int
    kept: int  # The last of its steps that the next attempt did not do again.
    faults: list[str]
