"""Map a function over many items, on several cores if there are enough items to pay for that."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

MAX_PROCESSES = 8  # With more, they would wait for the one that takes in their results.

T = TypeVar("T")
R = TypeVar("R")

_work: Callable[[int], Any]  # In a worker, which inherits the function and the items. Only results are pickled.


def forked_map(function: Callable[[T], R], items: Sequence[T], items_for_a_process: int) -> Iterator[R]:
    """The results, in order."""
    # Only a fork leaves the caller's main module alone, and only a process with one thread can fork safely.
    can_fork = sys.platform == "linux" and threading.active_count() == 1
    cores = len(os.sched_getaffinity(0)) if can_fork else 1
    processes = min(cores, MAX_PROCESSES, len(items) // items_for_a_process)
    if processes < 2:
        yield from map(function, items)
        return

    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    yield function(items[0])  # What it imports and compiles, the workers then have too.
    pool = ProcessPoolExecutor(processes, get_context("fork"), _start, (lambda index: function(items[index]),))
    try:
        yield from pool.map(_do, range(1, len(items)), chunksize=2)
    finally:
        pool.shutdown(cancel_futures=True)


def _start(work: Callable[[int], Any]) -> None:
    """Leave Ctrl-C to the parent, and end when it does, even if it is killed."""
    from multiprocessing import parent_process

    def wait() -> None:
        if parent := parent_process():
            parent.join()
        os._exit(1)

    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()


def _do(index: int) -> Any:
    return _work(index)
