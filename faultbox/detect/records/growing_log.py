"""Keep a running job's output, however much there is, so that it is diagnosed as the whole of it would be.

Where output was left out of the file, a line says so, and says which of the lines below it lack their surroundings.
"""

import re
import threading
from collections.abc import Iterator, Sequence

from faultbox.detect.records.chunks import Excerpt
from faultbox.detect.records.folding import Folding, Words

KEPT_WHOLE = 16 << 20  # Far more than a diagnosis needs, since people and later rules read the log too.
_OPENING = "[faultbox left out "
_GAP = re.compile(
    rf"{re.escape(_OPENING)}\d+ bytes(?:; lines that follow and only repeat earlier ones: (\d{{1,9}}))?\]"
)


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


def with_gaps_marked(excerpts: Sequence[Excerpt]) -> bytes:
    pieces, end = [], 0
    for index, excerpt in enumerate(excerpts):
        if excerpt.start > end:
            repeats = sum(_repeats_from(index, excerpts))
            note = f"; lines that follow and only repeat earlier ones: {repeats}" if repeats else ""
            newline = "" if index and excerpts[index - 1].data.endswith(b"\n") else "\n"
            pieces.append(f"{newline}{_OPENING}{excerpt.start - end} bytes{note}]\n".encode())
        pieces.append(excerpt.data)
        end = excerpt.start + len(excerpt.data)
    return b"".join(pieces)


def repeats_after(line: str) -> int | None:
    """None unless the line marks a gap."""
    gap = _GAP.fullmatch(line.rstrip()) if line.startswith(_OPENING) else None
    return None if gap is None else int(gap[1] or 0)


def _repeats_from(first: int, excerpts: Sequence[Excerpt]) -> Iterator[bool]:
    """For each, whether a line ends with it. Several drawings of a progress bar can share one."""
    end = excerpts[first].start
    for index in range(first, len(excerpts)):
        excerpt = excerpts[index]
        if not excerpt.is_repeat or excerpt.start > end:
            return
        end += len(excerpt.data)
        yield excerpt.data.endswith(b"\n") or index + 1 == len(excerpts) or excerpts[index + 1].start > end
