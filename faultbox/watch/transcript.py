"""What is kept of the job's output."""

import threading
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait

from faultbox.detect.records.folding import Words
from faultbox.detect.records.growing_log import GrowingLog

_BATCH_BYTES = 1 << 20
_MOST_BATCHES = 64  # Waiting to be folded. Beyond that the job waits, since to drop any could lose the cause.


class Transcript:
    """Folds on a thread of its own, so that passing the output on does not wait for it."""

    def __init__(self, words: Words) -> None:
        self.size = 0
        self._log, self._whole, self._batch = GrowingLog(words), bytearray(), bytearray()
        self._folder = ThreadPoolExecutor(1)
        self._backlog: deque[Future[None]] = deque(maxlen=_MOST_BATCHES)
        self._lock = threading.Lock()

    def add(self, data: bytes) -> None:
        with self._lock:
            self.size += len(data)
            self._batch += data
            if len(self._batch) >= _BATCH_BYTES:
                self._hand_over()

    def __bytes__(self) -> bytes:
        with self._lock:
            self._hand_over()
            kept = self._folder.submit(lambda: b"".join([self._whole, self._log.folded_rest()]))
        return kept.result()

    def _hand_over(self) -> None:
        if len(self._backlog) == _MOST_BATCHES:
            wait([self._backlog[0]])
        batch, self._batch = bytes(self._batch), bytearray()
        self._backlog.append(self._folder.submit(self._keep, batch))

    def _keep(self, batch: bytes) -> None:
        self._whole += self._log.add(batch)
