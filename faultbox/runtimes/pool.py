"""Keep nodes warm between jobs: a new one costs an import of torch, which is most of a scenario's time."""

import contextlib
import math
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, Protocol, TypeVar

from faultbox.plumbing.errors import HarnessError, Skip


class WarmNode(Protocol):
    @property
    def has_died(self) -> bool: ...

    def close(self) -> None: ...


K = TypeVar("K", bound=Hashable)
N = TypeVar("N", bound=WarmNode)
T = TypeVar("T")
R = TypeVar("R")

AT_ONCE = 16


class ShapeCannotStart(HarnessError):
    """Another node of the same shape would fare no better."""


class NodePool(Generic[K, N]):
    """Nodes of one shape stand in for each other. It keeps up to `room` idle ones. All methods are thread-safe."""

    def __init__(self, start: Callable[[K], N], room: float = math.inf, at_once: int = 8) -> None:
        self._start, self._room = start, room
        self._idle: dict[Future[N], K] = {}  # Those that have waited longest come first.
        self._hopeless: dict[tuple[K, ...], Exception] = {}  # Each is waited for only once. Other failures may pass.
        self._starters = ThreadPoolExecutor(at_once)
        self._lock = threading.Lock()

    def stock(self, shapes: Sequence[K]) -> None:
        """Start those of which there is none. Half the room stays free, or these would be evicted unused."""
        with self._lock:
            for shape in shapes:
                if shape not in self._idle.values() and len(self._idle) + 1 <= self._room / 2:
                    self._idle[self._starters.submit(self._start, shape)] = shape

    def share(self, shape: K) -> N:
        """A node that serves many jobs, and so stays in the pool."""
        self._remove_idle(_is_dead)
        with self._lock:
            self._idle[start := self._take(shape)] = shape
        return start.result()

    @contextlib.contextmanager
    def lend(self, shapes: Sequence[K], reset: Callable[[N], bool]) -> Iterator[list[N]]:
        """A node for each. It is kept if `reset` says that it is as good as new, and never after a failure."""
        if failure := self._hopeless.get(tuple(shapes)):
            raise failure
        self._remove_idle(_is_dead)
        with self._lock:
            lent = {self._take(shape): shape for shape in shapes}

        def take_back(start: Future[N]) -> None:
            with contextlib.suppress(OSError, HarnessError):
                if reset(start.result()):
                    with self._lock:
                        self._idle[start] = lent.pop(start)

        try:
            try:
                nodes = [start.result() for start in lent]
            except (ShapeCannotStart, Skip) as error:
                self._hopeless[tuple(shapes)] = error
                raise
            yield nodes
            side_by_side(take_back, list(lent))
        finally:
            side_by_side(_close, lent)
        self._remove_idle(lambda oldest: len(self._idle) > self._room)

    def discard(self, chosen: Callable[[K], object]) -> None:
        """The idle nodes of those shapes."""
        self._remove_idle(lambda start: chosen(self._idle[start]))

    def close(self) -> None:
        self._starters.shutdown(cancel_futures=True)
        self.discard(lambda shape: True)

    def _take(self, shape: K) -> Future[N]:
        start = next((start for start in reversed(self._idle) if self._idle[start] == shape), None)
        if start is None:
            return self._starters.submit(self._start, shape)
        del self._idle[start]
        return start

    def _remove_idle(self, chosen: Callable[[Future[N]], object]) -> None:
        with self._lock:
            removed = {start: self._idle.pop(start) for start in list(self._idle) if chosen(start)}
        side_by_side(_close, removed)


def _is_dead(start: Future[N]) -> bool:
    return start.done() and (start.exception() is not None or start.result().has_died)


def _close(start: Future[N]) -> None:
    if not start.cancelled() and start.exception() is None:
        start.result().close()


def side_by_side(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """For work that waits on others. All of it has ended before the first failure is raised."""
    with ThreadPoolExecutor(AT_ONCE) as threads:
        futures = [threads.submit(function, item) for item in items]
    return [future.result() for future in futures]
