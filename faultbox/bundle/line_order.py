"""The order in which a job's processes printed their lines, which their separate logs do not show."""

import math
import threading
from collections import defaultdict
from itertools import groupby
from typing import NamedTuple


class Turn(NamedTuple):
    """So many lines of one log, with no other process's between them."""

    log: str  # Relative to the evidence: node0/rank1.log.
    lines: int


class LineOrder:
    """Notes each piece of output by its node's clock, and sets the clocks by their quickest messages. Thread-safe."""

    def __init__(self) -> None:
        self._pieces: list[tuple[int, float, Turn]] = []
        self._clock_offsets: defaultdict[int, float] = defaultdict(lambda: math.inf)
        self._latest: dict[str, float] = {}
        self._lock = threading.Lock()

    def hear(self, node: int, log: str, sent_at: float, arrived_at: float) -> None:
        with self._lock:
            self._clock_offsets[node] = min(self._clock_offsets[node], arrived_at - sent_at)
            self._latest[log] = sent_at

    def add(self, node: int, log: str, data: bytes) -> None:
        """What is kept of all that was last heard from the log. As under srun, a line counts when it is complete."""
        with self._lock:
            if lines := data.count(b"\n"):
                self._pieces.append((node, self._latest[log], Turn(log, lines)))

    def turns(self) -> list[Turn]:
        with self._lock:
            pieces = sorted(self._pieces, key=lambda piece: piece[1] + self._clock_offsets[piece[0]])
        by_log = groupby((turn for _, _, turn in pieces), key=lambda turn: turn.log)
        return [Turn(log, sum(turn.lines for turn in turns)) for log, turns in by_log]
