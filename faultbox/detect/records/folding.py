"""Fold a log of any size down to what can bear on the answer, in one pass and in bounded memory.

A small log is kept whole. Of a large one, these are kept:

- its start and its end;
- the first and the last line of each shape that holds a keyword, with what surrounds them;
- the bare line, each time another process prints that shape, or it names another rank, code or call;
- the first progress after each new shape, and the last.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from faultbox.detect.records.chunks import Chunker, Excerpt, merged

if TYPE_CHECKING:
    from faultbox.detect.records.selection import Selection

WHOLE = 256 << 10


class Words(NamedTuple):
    keywords: frozenset[str]  # In lower case, as are the others.
    progress: frozenset[str] = frozenset()
    traces: frozenset[str] = frozenset()  # Of lines that come by the million, and of which only the last matter.


def fold(blocks: Iterator[bytes], words: Words) -> list[Excerpt]:
    folding = Folding(words)
    for block in blocks:
        folding.add(block)
    return folding.close()


class Folding:
    """A log that is folded as it comes."""

    def __init__(self, words: Words) -> None:
        self._words, self._start = words, bytearray()
        self._large: tuple[Chunker, Selection] | None = None

    def add(self, block: bytes) -> None:
        if self._large:
            chunker, selection = self._large
            for chunk in chunker.add(block):
                selection.take(chunk)
            return
        self._start += block
        if len(self._start) > WHOLE:
            from faultbox.detect.records.selection import Selection  # Its libraries are slow to import.

            start, self._start = bytes(self._start), bytearray()
            self._large = Chunker(start), Selection(*self._words, sample=start)

    def so_far(self) -> list[Excerpt]:
        """More may be added afterwards. What has not been folded yet is whole."""
        if not self._large:
            return [Excerpt(1, bytes(self._start))]
        chunker, selection = self._large
        rest = chunker.rest()
        return merged([*selection.finish(rest), Excerpt(rest.first_line, rest.data, start=rest.start)])

    def close(self) -> list[Excerpt]:
        if not self._large:
            return self.so_far()
        chunker, selection = self._large
        for chunk in chunker.close():
            selection.take(chunk)
        return merged(selection.finish(chunk))
