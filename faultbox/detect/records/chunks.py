"""A large log as overlapping chunks, from which excerpts are cut with their line numbers."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

SIZE = 1 << 20
LEAST = 64 << 10  # Of the last chunk.
LONGEST, REACH = 4 << 10, 1 << 10  # Of a line that is longer, so much is taken on each side of a place.
OVERLAP = 6 << 10

Span = tuple[int, int]


class Excerpt(NamedTuple):
    first_line: int
    data: bytes
    is_repeat: bool = False  # It lacks its surroundings, and means what the first line of its shape did.
    start: int = 0


@dataclass
class Chunk:
    """Its own lines run from `begin` to `seam`. Those before and after are its neighbours', and give them context."""

    data: bytes
    begin: int = 0
    seam: int = 0
    start: int = 0  # Of `data`, in the log.
    first_line: int = 1

    @cached_property
    def newlines(self) -> Any:
        return self._newline_mask(0, len(self.data)).nonzero()[0]

    def count_newlines(self, begin: int, end: int) -> int:
        import numpy

        if "newlines" in vars(self):  # To find them all only for this would take twice as long as to count.
            return int(self.newlines.searchsorted(end) - self.newlines.searchsorted(begin))
        return int(numpy.count_nonzero(self._newline_mask(begin, end)))

    def _newline_mask(self, begin: int, end: int) -> Any:
        import numpy  # A small log has no need of it. It counts eight times as fast as `bytes.count`.

        return numpy.frombuffer(self.data, "u1")[begin:end] == ord("\n")

    def line_around(self, at: int) -> Span:
        """Each drawing of a progress bar is a line here, and so is each piece of a line that has no end."""
        data = self.data
        begin = data.rfind(b"\n", max(0, at - LONGEST), at) + 1 or (at - REACH if at > LONGEST else 0)
        end = data.find(b"\n", at, at + LONGEST) + 1 or min(len(data), at + REACH)
        begin = data.rfind(b"\r", begin, max(0, at - data.startswith(b"\n", at))) + 1 or begin
        return begin, data.find(b"\r", at, max(0, end - 2)) + 1 or end

    def lines_around(self, at: int, before: int, after: int) -> Span:
        return self.line_around(max(0, at - before))[0], self.line_around(min(at + after, len(self.data)))[1]

    def excerpts(self, spans: Collection[Span], *, is_repeat: bool = False) -> Iterator[Excerpt]:
        line, counted = self.first_line, 0
        for begin, end in sorted(spans):
            line, counted = line + self.count_newlines(counted, begin), begin
            yield Excerpt(line, self.data[begin:end], is_repeat, self.start + begin)


class Chunker:
    """Is given blocks of any size, and holds two chunks at most."""

    def __init__(self, data: bytes) -> None:
        self._next = Chunk(data)
        self._following: list[bytes] = []
        self._size = 0

    def add(self, block: bytes) -> Iterator[Chunk]:
        self._following.append(block)
        self._size += len(block)
        if self._size >= SIZE:
            yield from self._advance()

    def close(self) -> Iterator[Chunk]:
        if self._size >= LEAST:
            yield from self._advance()
        yield self.rest()

    def rest(self) -> Chunk:
        """All that no chunk has had for its own."""
        data = b"".join([self._next.data, *self._following])
        return replace(self._next, data=data, seam=len(data))

    def _advance(self) -> Iterator[Chunk]:
        chunk = self._next
        chunk.seam = max(chunk.begin, chunk.line_around(max(0, len(chunk.data) - OVERLAP))[0])
        yield chunk
        cut = chunk.lines_around(chunk.seam, OVERLAP, 0)[0]
        data, line = b"".join([chunk.data[cut:], *self._following]), chunk.first_line + chunk.count_newlines(0, cut)
        self._next, self._following, self._size = Chunk(data, chunk.seam - cut, 0, chunk.start + cut, line), [], 0


def merged(excerpts: list[Excerpt]) -> list[Excerpt]:
    """In order, and with no byte twice."""
    kept, end = [], 0
    for one in sorted(excerpts, key=lambda excerpt: (excerpt.start, excerpt.is_repeat)):
        if (overlap := max(0, end - one.start)) < len(one.data):
            line = one.first_line + one.data.count(b"\n", 0, overlap)
            kept.append(Excerpt(line, one.data[overlap:], one.is_repeat, one.start + overlap))
            end = one.start + len(one.data)
    return kept
