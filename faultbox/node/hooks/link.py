"""This process's connection to its node's agent."""

from __future__ import annotations

import os
import queue
import socket
from typing import Any

from ..messages import EffectReported, GateOpened, HookPlan, NodeMessage, ProcessHello, RankAtGate
from ..protocol import AGENT_VARIABLE, SocketChannel


class Link:
    def __init__(self) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.setblocking(True)  # Whatever default timeout the job has set.
        self._socket.connect("\0" + os.environ[AGENT_VARIABLE])
        self.channel = SocketChannel(self._socket)
        self.orders: queue.SimpleQueue[GateOpened] = queue.SimpleQueue()  # Filled by the recorder's thread.
        self.channel.send(ProcessHello(os.getpid()))
        self.plan = self.channel.receive(HookPlan)

    def hold(self, point: str, count: int) -> GateOpened:
        """Wait here, outside the job's own network, for the harness to say how to go on."""
        self.channel.send(RankAtGate(os.getpid(), point, count))
        return self.orders.get()

    def close(self) -> None:
        self._socket.close()


_current: Link | None = None


def connect() -> Link | None:
    """The link, made on first use. None if no agent listens, as for a process that has left its node."""
    global _current
    if _current is None and AGENT_VARIABLE in os.environ:
        try:
            _current = Link()
        except (OSError, EOFError):
            return None
    return _current


def tell(message: NodeMessage) -> None:
    link = connect()
    if link is not None:
        link.channel.send(message)


def report(effect: str, **details: Any) -> None:
    """Tell the harness what an action did. This goes to the injection record, never into the evidence."""
    tell(EffectReported(os.getpid(), effect, details))


def _forget_in_fork() -> None:
    global _current
    if _current is not None:
        _current.close()
    _current = None


os.register_at_fork(after_in_child=_forget_in_fork)
