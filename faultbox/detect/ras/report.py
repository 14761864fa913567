"""What a RAS report says, in whichever form it came."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from faultbox.model.findings import Quote

# By their numbers in `ncclResult_t`, in the words of the text form.
ERRORS = {
    1: "Unhandled CUDA error",
    2: "System error",
    3: "Internal error",
    4: "Invalid argument",
    5: "Invalid usage",
    6: "Remote process error",
}


class RasProcess(NamedTuple):
    address: str
    pid: int

    @classmethod
    def known_only_as(cls, rank: int) -> "RasProcess":
        return cls("", rank)


class Level(NamedTuple):
    """The ranks of a communicator that have launched an op equally often. The text names them only if they are few."""

    launched: int
    size: int
    named: list[RasProcess]
    quote: Quote


class Complaint(NamedTuple):
    """An error that some ranks of a communicator hold."""

    error: str
    in_init: bool
    size: int
    named: list[RasProcess]
    quote: Quote


@dataclass
class RasReport:
    file: str
    silent: dict[RasProcess, Quote] = field(default_factory=dict)  # They did not answer.
    unnamed: list[tuple[int, Quote]] = field(default_factory=list)  # How many more did not, too many to be listed.
    complaints: list[Complaint] = field(default_factory=list)
    levels: dict[tuple[str, str], list[Level]] = field(default_factory=dict)  # By communicator and op, if unequal.
    ranks: dict[RasProcess, int] = field(default_factory=dict)  # Where a communicator of the whole job gives them.
    world_size: int | None = None  # If there is such a communicator.
    taken_at: datetime | None = None  # By its host's local time.
    damage: str = ""  # Why it cannot be read.
