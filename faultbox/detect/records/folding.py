"""Fold a log of any size down to what can bear on the answer, in one pass and in bounded memory.

A small log is kept whole. Of a large one, these are kept:

- its start and its end;
- the first and the last line of each shape that holds a keyword, with what surrounds them;
- the bare line, each time another process prints that shape, or it names another rank, code or call;
- the first progress after each new shape, and the last.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain
from typing import NamedTuple

from faultbox.detect.records.chunks import Chunk, Chunker, Excerpt, Span, merged
from faultbox.detect.records.scanner import Scanner

WHOLE = 256 << 10
ENDS = 64 << 10
CONTEXT = 5 << 10  # What is kept on each side of a new shape: enough for a traceback.
STEPS_KEPT = 12
FLOOD = 500  # Lines of one chunk that hold keywords, and nothing new.
FLOOD_SAMPLE = 2 << 10
SHAPES_WITH_CONTEXT, MAX_SHAPES = 64, 1024  # For each keyword, so that many errors of one sort hide no other.
MAX_REPEATS = 1 << 16  # Of each shape.
MAX_KEPT = 64 << 20

_NUMERALS = b"0123456789abcdef"
_TELLING_NUMBERS = re.compile(
    rb"(?:rank|task|pid|process|default|code|signal|seqnum|numelin|work|tp|pod/)[^\d,]{0,24}\d+"
    rb"|(?:^|z )\s*[\w.-]*\d:(?= )|:\d+(?=:\d+ \[)|\d+\]<"
)


class Words(NamedTuple):
    keywords: frozenset[str]  # In lower case, as are the others.
    progress: frozenset[str] = frozenset()
    traces: frozenset[str] = frozenset()  # Of lines that come by the million, and of which only the last matter.


def shape_of(line: bytes) -> bytes:
    """What lines that differ only in their numbers have in common."""
    return line.translate(None, _NUMERALS).strip()


def fold(blocks: Iterator[bytes], words: Words) -> list[Excerpt]:
    folding = Folding(words)
    for block in blocks:
        folding.add(block)
    return folding.close()


class Folding:
    """A log that is folded as it comes."""

    def __init__(self, words: Words) -> None:
        self._words, self._start = words, bytearray()
        self._large: tuple[Chunker, _Folder] | None = None

    def add(self, block: bytes) -> None:
        if self._large:
            chunker, folder = self._large
            for chunk in chunker.add(block):
                folder.take(chunk)
            return
        self._start += block
        if len(self._start) > WHOLE:
            start, self._start = bytes(self._start), bytearray()
            self._large = Chunker(start), _Folder(self._words, start)

    def so_far(self) -> list[Excerpt]:
        """More may be added afterwards. What has not been folded yet is whole."""
        if not self._large:
            return [Excerpt(1, bytes(self._start))]
        chunker, folder = self._large
        rest = chunker.rest()
        return merged([*folder.finish(rest), Excerpt(rest.first_line, rest.data, start=rest.start)])

    def close(self) -> list[Excerpt]:
        if not self._large:
            return self.so_far()
        chunker, folder = self._large
        for chunk in chunker.close():
            folder.take(chunk)
        return merged(folder.finish(chunk))


class _Folder:
    def __init__(self, words: Words, sample: bytes) -> None:
        self._wanted, self._traces = words.keywords, Scanner(words.traces, sample)
        self._scanner, self._progress = Scanner(words.keywords, sample), Scanner(words.progress, sample)
        self._beside_flood: Scanner | None = None  # While there is a flood, for the keywords that it does not hold.
        self._kept: list[Excerpt] = []
        self._room = MAX_KEPT
        self._numbers: dict[bytes, set[tuple[bytes, ...]]] = {}  # By shape.
        self._shape_counts: Counter[bytes] = Counter()  # By keyword.
        self._last_of_shape: dict[bytes, Excerpt] = {}
        self._last_progress: Chunk | None = None
        self._last_trace: Chunk | None = None
        self._wants_progress = False

    def take(self, chunk: Chunk) -> None:
        self._last_progress = chunk if self._progress.finds_any(chunk.data) else self._last_progress
        self._last_trace = chunk if self._traces.finds_any(chunk.data) else self._last_trace
        hits = self._hits(chunk) if self._room > 0 else {}
        new, repeats, last = self._sort_out(hits, chunk)
        with_context = [begin for (begin, _), wants_context in new.items() if wants_context]
        spans = {*new, *(chunk.lines_around(at, CONTEXT, CONTEXT) for at in with_context)}
        spans.update(self._progress_after([0] * self._wants_progress + with_context, chunk))
        spans.update([] if chunk.start else [chunk.lines_around(0, 0, ENDS)])
        kept = [*chunk.excerpts(spans).values(), *chunk.excerpts(repeats, is_repeat=True).values()]
        self._kept += kept
        self._room -= sum(len(excerpt.data) for excerpt in kept)
        excerpts = chunk.excerpts(last.values())
        self._last_of_shape.update((shape, excerpts[span]) for shape, span in last.items())
        if len(hits) >= FLOOD and not (repeats or self._beside_flood):
            flood = b"".join(chunk.data[begin:end] for begin, end in hits).lower()
            self._beside_flood = Scanner([word for word in self._wanted if word.encode() not in flood], chunk.data)

    def finish(self, last: Chunk) -> list[Excerpt]:
        ends = [(last, len(last.data))]
        for scanner, chunk in ((self._progress, self._last_progress), (self._traces, self._last_trace)):
            if chunk:
                ends.append((chunk, max(map(chunk.data.lower().rfind, scanner.words))))
        kept = (chunk.excerpts([chunk.lines_around(at, ENDS, 0)]).values() for chunk, at in ends)
        return [*self._kept, *self._last_of_shape.values(), *chain.from_iterable(kept)]

    def _hits(self, chunk: Chunk) -> dict[Span, bytes]:
        """The lines that hold a keyword. A flood's own are only sampled, for as long as the samples bring no news."""
        if self._beside_flood:
            sample = _lines_with(self._scanner, chunk, chunk.line_around(chunk.seam - FLOOD_SAMPLE)[0])
            known = (_numbers(line) in self._numbers.get(shape_of(line), ()) for line in _lines(chunk, sample))
            if sample and all(known):
                return sample | _lines_with(self._beside_flood, chunk)
            self._beside_flood = None
        return _lines_with(self._scanner, chunk)

    def _sort_out(self, hits: dict[Span, bytes], chunk: Chunk) -> tuple[dict[Span, bool], set[Span], dict[bytes, Span]]:
        """Lines of a new shape, and whether each gets its context; repeats that tell something; each shape's last."""
        new, repeats, last, spent = {}, set(), {}, set()
        for span, keyword in sorted(hits.items()):
            line = chunk.data[span[0] : span[1]]
            shape, numbers = shape_of(line), _numbers(line)
            if (known := self._numbers.get(shape)) is not None:
                last[shape] = span[0]
                if numbers not in known and len(known) < MAX_REPEATS:
                    known.add(numbers)
                    repeats.add(span)
            elif self._shape_counts[keyword] < MAX_SHAPES:
                self._numbers[shape] = {numbers}
                self._shape_counts[keyword] += 1
                new[span] = self._shape_counts[keyword] <= SHAPES_WITH_CONTEXT
            else:
                spent.add(keyword.decode())
        if spent & self._wanted:
            self._wanted -= spent
            self._scanner, self._beside_flood = Scanner(self._wanted, chunk.data), None
        return new, repeats, {shape: chunk.lines_around(at, CONTEXT, CONTEXT) for shape, at in last.items()}

    def _progress_after(self, places: list[int], chunk: Chunk) -> Iterator[Span]:
        self._wants_progress = bool(places)
        lowered = chunk.data.lower() if places and self._last_progress is chunk else b""
        for at in places if lowered else ():
            upcoming = sorted(chain.from_iterable(_first_lines(lowered, word, at) for word in self._progress.words))
            yield from map(chunk.line_around, upcoming[: 2 * STEPS_KEPT])
            self._wants_progress = len(upcoming) < STEPS_KEPT


def _lines_with(scanner: Scanner, chunk: Chunk, floor: int = 0) -> dict[Span, bytes]:
    """Each with the longest keyword that it holds."""
    hits, text = {}, chunk.data[floor:]
    present = scanner.find(text)
    lowered = text.lower() if present else b""
    for keyword in sorted(present, key=len):
        at = lowered.find(keyword)
        while 0 <= at < chunk.seam - floor:
            span = chunk.line_around(floor + at)
            hits[span] = keyword
            at = lowered.find(keyword, max(at, span[1] - floor - len(keyword)) + 1)
    return hits


def _first_lines(text: bytes, word: bytes, at: int) -> Iterator[int]:
    for _ in range(STEPS_KEPT):
        if (at := text.find(word, at + 1)) < 0:
            return
        yield at


def _lines(chunk: Chunk, spans: Collection[Span]) -> Iterator[bytes]:
    return (chunk.data[begin:end] for begin, end in spans)


def _numbers(line: bytes) -> tuple[bytes, ...]:
    return tuple(_TELLING_NUMBERS.findall(line.lower()))
