"""Carry a process's output to the harness, which decides what to keep of it."""

from __future__ import annotations

import contextlib
import os
import time

from .collect.traces import clean_output
from .messages import FileGrew
from .protocol import Channel


def send_file(channel: Channel, name: str, data: bytes) -> None:
    """Append to a file in this node's evidence."""
    channel.send(FileGrew(name, data, time.monotonic()))


class Output:
    """A named pipe that stands for one log."""

    def __init__(self, channel: Channel, folder: str, name: str) -> None:
        self.channel, self.name = channel, name
        self.path = os.path.join(folder, name)
        os.mkfifo(self.path)
        self._fd = os.open(self.path, os.O_RDWR | os.O_NONBLOCK)  # Also a writer, so that it never reads as closed.
        send_file(channel, name, b"")

    def fileno(self) -> int:
        return self._fd

    def forward(self) -> None:
        with contextlib.suppress(BlockingIOError):
            self.add(os.read(self._fd, 1 << 20))

    def add(self, data: bytes) -> None:
        send_file(self.channel, self.name, clean_output(data))
