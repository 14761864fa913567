"""Write to a process that may not be reading, without ever holding up the agent."""

from __future__ import annotations

import os
import selectors


class Outlet:
    """It owns the descriptor."""

    def __init__(self, selector: selectors.BaseSelector, fd: int) -> None:
        os.set_blocking(fd, False)
        self._selector, self._fd = selector, fd
        self._pending = bytearray()
        self._is_ending = False

    def write(self, data: bytes) -> None:
        if data and not self._is_ending:
            if not self._pending:
                self._selector.register(self._fd, selectors.EVENT_WRITE, self._flush)
            self._pending += data

    def close(self) -> None:
        """Once all is written, or the reader has gone."""
        if not self._is_ending and not self._pending:
            os.close(self._fd)
        self._is_ending = True

    def _flush(self) -> None:
        try:
            del self._pending[: os.write(self._fd, self._pending)]
        except BlockingIOError:
            return
        except OSError:
            self._pending.clear()
            self._is_ending = True
        if not self._pending:
            self._selector.unregister(self._fd)
            if self._is_ending:
                os.close(self._fd)
