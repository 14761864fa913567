"""A large log as overlapping chunks, from which excerpts are cut with their line numbers."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

SIZE = 1 << 20
LEAST = 64 << 10  # Of the last chunk.
REACH = 1 << 10  # How much of an endless line is taken on each side of a place.
OVERLAP = 6 << 10

Span = tuple[int, int]


class Excerpt(NamedTuple):
    first_line: int
    data: bytes
    is_repeat: bool = False  # It lacks its surroundings, and means what the first line of its shape did.
    start: int = 0


class Chunk(NamedTuple):
    data: bytes
    seam: int = 0  # What follows it opens the next chunk too, so that no line is cut in two.
    start: int = 0
    first_line: int = 1
    newlines: int = 0

    def line_around(self, at: int) -> Span:
        floor = max(0, at - REACH)
        begin = max(floor, self.data.rfind(b"\n", floor, max(0, at)) + 1)
        return begin, self.data.find(b"\n", max(0, at), at + REACH) + 1 or min(len(self.data), at + REACH)

    def lines_around(self, at: int, before: int, after: int) -> Span:
        return self.line_around(max(0, at - before))[0], self.line_around(min(at + after, len(self.data)))[1]

    def excerpts(self, spans: Collection[Span], *, is_repeat: bool = False) -> dict[Span, Excerpt]:
        made, line, counted = {}, self.first_line + self.newlines, len(self.data)
        for begin, end in sorted(spans, reverse=True):  # Those of a flood lie at its end.
            line, counted = line - _newlines(self.data[begin:counted]), begin
            made[begin, end] = Excerpt(line, self.data[begin:end], is_repeat, self.start + begin)
        return made


class Chunker:
    """Is given blocks of any size, and holds two chunks at most."""

    def __init__(self, data: bytes) -> None:
        self._data, self._start, self._line = data, 0, 1
        self._following: list[bytes] = []
        self._size = 0

    def add(self, block: bytes) -> Iterator[Chunk]:
        self._following.append(block)
        self._size += len(block)
        if self._size >= SIZE:
            yield self._advance()

    def close(self) -> Iterator[Chunk]:
        if self._size >= LEAST:
            yield self._advance()
        yield self.rest()

    def rest(self) -> Chunk:
        """All that no chunk has held before its seam."""
        data = b"".join([self._data, *self._following])
        return Chunk(data, len(data), self._start, self._line, _newlines(data))

    def _advance(self) -> Chunk:
        data = self._data
        seam = Chunk(data).line_around(len(data) - OVERLAP)[0]
        chunk = Chunk(data, seam, self._start, self._line, _newlines(data))
        self._start += seam
        self._line += chunk.newlines - data.count(b"\n", seam)
        self._data, self._following, self._size = b"".join([data[seam:], *self._following]), [], 0
        return chunk


def merged(excerpts: list[Excerpt]) -> list[Excerpt]:
    """In order, and with no byte twice."""
    kept, end = [], 0
    for one in sorted(excerpts, key=lambda excerpt: (excerpt.start, excerpt.is_repeat)):
        if (overlap := max(0, end - one.start)) < len(one.data):
            line = one.first_line + one.data.count(b"\n", 0, overlap)
            kept.append(Excerpt(line, one.data[overlap:], one.is_repeat, one.start + overlap))
            end = one.start + len(one.data)
    return kept


def _newlines(data: bytes) -> int:
    return len(data) - len(data.replace(b"\n", b""))  # This uses memchr, and is three times as fast as count().
