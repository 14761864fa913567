"""Put the calls that belong together above one another.

The axis is order, not time. A job makes its calls in milliseconds and then hangs for minutes, and nodes' clocks differ.
"""

from collections import Counter, deque
from collections.abc import Hashable, Mapping, Sequence
from statistics import median

from faultbox.detect.job.calls import Call


class Column:
    def __init__(self, calls: dict[int, Call]) -> None:
        self.calls = calls  # By rank.
        self._meetings: dict[Hashable, list[Call]] = {}
        for call in calls.values():
            if call.signature.peer is None:
                self._meetings.setdefault(_collective(call), []).append(call)
        self._disputed = {key for key, met in self._meetings.items() if len({c.signature.payload for c in met}) > 1}

    def is_disputed(self, call: Call) -> bool:
        """Whether the ranks that met in this call came with different ops, shapes or dtypes."""
        return call.signature.peer is None and _collective(call) in self._disputed

    def lateness(self, call: Call) -> float:
        """Seconds after the median of its peers."""
        peers = [other.issued_at for other in self._meetings.get(_collective(call), ()) if other is not call]
        return call.issued_at - median(peers) if peers else 0


def align(calls: Mapping[int, Sequence[Call]]) -> list[Column]:
    """Each rank's calls keep their order, and a call waits for the column in which its peers make theirs."""
    queues = {rank: deque(own) for rank, own in calls.items() if own}
    to_come = Counter(_meeting(rank, call) for rank, own in calls.items() for call in own)
    columns = []
    while queues:
        heads = {rank: _meeting(rank, queue[0]) for rank, queue in queues.items()}
        present = Counter(heads.values())
        ready = [rank for rank, meeting in heads.items() if present[meeting] == to_come[meeting]]
        ready = ready or list(heads)  # Ranks disagree on the order, as in a deadlock.
        columns.append(Column({rank: queues[rank].popleft() for rank in ready}))
        to_come.subtract(heads[rank] for rank in ready)
        queues = {rank: queue for rank, queue in queues.items() if queue}
    return columns


def _meeting(rank: int, call: Call) -> Hashable:
    """Each rank numbers its sends and receives for itself, so those meet nobody."""
    return _collective(call), None if call.signature.peer is None else rank


def _collective(call: Call) -> Hashable:
    return call.signature.group, call.sequence
