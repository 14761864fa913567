"""Whether a job ended well, for whoever knows how its processes ended."""

from collections.abc import Iterable
from typing import Literal

from faultbox.model.evidence import Process

ProcessEnd = Literal[
    "well",
    "badly",
    "running",  # It was seen alive.
    "unfinished",  # Its output stops short of an end, or it never started.
]


def end_of(process: Process | None) -> ProcessEnd:
    if process is None:
        return "unfinished"
    return "running" if process.state != "exited" else "badly" if process.exit_code else "well"


def ended_well(launchers: Iterable[ProcessEnd | None], ranks: Iterable[ProcessEnd | None] = ()) -> bool:
    """A launcher vouches for the ranks of which nothing more is known. None is a process whose end nothing shows."""
    of_launchers, of_ranks = set(launchers) - {None}, set(ranks) - {None}
    return (of_launchers or of_ranks) == {"well"} and of_ranks.isdisjoint(("badly", "running"))
