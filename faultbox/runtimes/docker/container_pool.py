"""Keep containers between jobs: starting one costs an import of torch, which is most of a scenario's time."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from faultbox.runtimes.docker.blueprint import Blueprint
from faultbox.runtimes.docker.engine import each
from faultbox.runtimes.docker.node_container import NodeContainer


class ContainerPool:
    """`room` is how many idle containers it may hold."""

    def __init__(self, start: Callable[[Blueprint], NodeContainer], room: int, stop: threading.Event) -> None:
        self._start, self._room, self._stop = start, room, stop
        self._idle: list[tuple[Blueprint, Future[NodeContainer]]] = []  # Those that have waited longest come first.
        self._starters = ThreadPoolExecutor(8)
        self._lock = threading.Lock()

    def stock(self, blueprints: Sequence[Blueprint]) -> None:
        """Start those of which there is none. Half the room stays free, or these would be evicted unused."""
        with self._lock:
            stocked = {blueprint for blueprint, _ in self._idle}
            for blueprint in blueprints:
                if blueprint not in stocked and len(self._idle) < self._room // 2:
                    self._idle.append((blueprint, self._starters.submit(self._start, blueprint)))

    @contextlib.contextmanager
    def lend(self, blueprints: Sequence[Blueprint]) -> Iterator[list[NodeContainer]]:
        """A container for each. After any failure, none of them is trusted again."""
        with self._lock:
            starts = [self._take(blueprint) for blueprint in blueprints]
        try:
            yield [start.result() for start in starts]
        except BaseException:
            each(_remove, starts)
            raise
        each(self._take_back, starts)

    def _take(self, blueprint: Blueprint) -> Future[NodeContainer]:
        for entry in reversed(self._idle):
            if entry[0] == blueprint and not _has_died(entry[1]):
                self._idle.remove(entry)
                return entry[1]
        return self._starters.submit(self._start, blueprint)

    def _take_back(self, start: Future[NodeContainer]) -> None:
        node = start.result()
        if self._stop.is_set() or not node.reset():
            node.remove()
            return
        with self._lock:
            self._idle.append((node.blueprint, start))
            oldest = self._idle.pop(0)[1] if len(self._idle) > self._room else None
        if oldest is not None:
            _remove(oldest)

    def close(self) -> None:
        self._starters.shutdown(cancel_futures=True)
        with self._lock:
            idle, self._idle = self._idle, []
        each(_remove, [start for _, start in idle if not start.cancelled()])


def _has_died(start: Future[NodeContainer]) -> bool:
    """While it was idle. One that never got ready has a reason to give, and is lent so that it gives it."""
    agent = start.result().agent if start.done() and start.exception() is None else None
    return agent is not None and agent.has_died


def _remove(start: Future[NodeContainer]) -> None:
    if start.exception() is None:
        start.result().remove()
