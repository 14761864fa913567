"""What an agent reports unasked. node/protocol.py has what it is asked."""

from typing import Any

from msgspec import Struct


class _Event(Struct, tag_field="is", frozen=True):
    pass


class FileGrew(_Event, tag="file", frozen=True):
    name: str
    data: bytes
    sent_at: float  # By its node's monotonic clock.


class Heartbeat(_Event, tag="activity", frozen=True):
    busy: list[int]  # The pids of the hooked processes that compute.


class Helped(_Event, tag="helped", frozen=True):
    pids: list[int]  # Those below which another process computes.
    is_compiling: bool


class MasterListens(_Event, tag="listening", frozen=True):
    pass


class LauncherExited(_Event, tag="launcher-exited", frozen=True):
    code: int


class RankStarted(_Event, tag="rank", frozen=True):
    pid: int
    rank: int
    attempt: int


class RankProgressed(_Event, tag="progress", frozen=True):
    pid: int
    count: int  # Of its calls and steps. If it is as before, only `waiting` has changed.
    waiting: bool


class RankAtGate(_Event, tag="held", frozen=True):
    pid: int
    point: str
    count: int  # As in `RankProgressed`, whose reports may lag.


class RankExited(_Event, tag="exited", frozen=True):
    pid: int
    code: int


class EffectReported(_Event, tag="report", frozen=True):
    pid: int
    effect: str
    details: dict[str, Any]


class VariableSetEarly(_Event, tag="needs-cold-start", frozen=True):
    variable: str


class Goodbye(_Event, tag="bye", frozen=True):
    problem: str | None = None


Event = (
    FileGrew
    | Heartbeat
    | Helped
    | MasterListens
    | LauncherExited
    | RankStarted
    | RankProgressed
    | RankAtGate
    | RankExited
    | EffectReported
    | VariableSetEarly
    | Goodbye
)
