"""Keep a running job's output, however much there is, so that it is diagnosed as the whole of it would be."""

import threading

from faultbox.detect.records.folding import Folding, Words
from faultbox.detect.records.gaps import with_gaps_marked

KEPT_WHOLE = 16 << 20  # Far more than a diagnosis needs, since people and later rules read the log too.


class GrowingLog:
    """The log is all that `add` has returned, followed by `folded_rest`. Any thread may call either."""

    def __init__(self, words: Words) -> None:
        self._room, self._rest = KEPT_WHOLE, Folding(words)
        self._lock = threading.Lock()

    def add(self, data: bytes) -> bytes:
        with self._lock:
            whole = data[: self._room]
            self._room -= len(whole)
            self._rest.add(data[len(whole) :])
            return whole

    def folded_rest(self) -> bytes:
        with self._lock:
            return with_gaps_marked(self._rest.so_far())
