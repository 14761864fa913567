"""Choose what to keep of each chunk of a large log."""

import re
from collections import deque
from collections.abc import Iterator

from faultbox.detect.records.chunks import Chunk, Excerpt, Span, merged
from faultbox.detect.records.keywords import Keywords
from faultbox.detect.records.scanner import Scanner, scanner_for
from faultbox.detect.records.shapes import LineShape, shape_of, telling_numbers
from faultbox.detect.records.sieve import Sieve, Sifted

ENDS = 64 << 10
CONTEXT = 5 << 10  # What is kept on each side of a new shape: enough for a traceback.
STEPS_KEPT = 12
ROUNDS_KEPT = 3  # Of the last progress, however many ranks print it.
# These limits are for each keyword, so that many errors of one sort hide no other.
SHAPES_WITH_CONTEXT, MAX_SHAPES = 64, 1024
AMPLE, THRIFT = 1 << 20, 8  # Once new shapes have taken so many bytes, those two are divided by this.
MAX_BARE_REPEATS = 8192  # Of the shapes that came too late for context.
MAX_IDLE = 4096  # Lines that pass the sieve and tell nothing, as those of no fixed layout do.
MAX_KEPT = 64 << 20
FLOOD = 32  # Keywords in one chunk, from which the sieve is faster than a look at each.
RECENT = 8  # Chunks. A shape's last line is cut out only once it has stayed away for so long.


class Selection:
    def __init__(self, words: frozenset[str], progress: frozenset[str], traces: frozenset[str], sample: bytes) -> None:
        self._keywords = Keywords(words, sample)
        self._progress, self._traces = scanner_for(progress, sample), scanner_for(traces, sample)
        self._sieve: Sieve | None = None
        self._is_flooded = self._wants_progress = False
        self._kept: list[Excerpt] = []
        self._room, self._taken_by_shapes = MAX_KEPT, 0
        self._shapes: dict[bytes, LineShape] = {}
        self._recent: deque[Chunk] = deque()
        self._last_places: dict[bytes, int] = {}  # In the log, of the shapes that a recent chunk has repeated.
        self._last_lines: dict[bytes, Excerpt] = {}  # Of the others.
        self._last_chunks: dict[Scanner, Chunk] = {}  # With progress, and with a trace.

    def take(self, chunk: Chunk) -> None:
        places, sifted = self._hits(chunk) if self._room > 0 else ([], None)
        for scanner in self._progress, self._traces:
            if self._holds(scanner, chunk, sifted):
                self._last_chunks[scanner] = chunk
        new, repeats = self._sort_out(places, chunk)
        with_context = [begin for (begin, _), wants_context in new.items() if wants_context]
        spans = {*new, *(chunk.lines_around(at, CONTEXT, CONTEXT) for at in with_context)}
        spans.update(self._progress_after([chunk.begin] * self._wants_progress + with_context, chunk))
        spans.update([] if chunk.start else [chunk.lines_around(0, 0, ENDS)])
        whole = merged([*chunk.excerpts(spans)])
        self._taken_by_shapes += sum(len(excerpt.data) for excerpt in whole)
        for excerpt in (*whole, *chunk.excerpts(repeats, is_repeat=True)):
            self._kept.append(excerpt)
            self._room -= len(excerpt.data)
        self._recent.append(chunk)
        if len(self._recent) > RECENT:
            for shape, excerpt in self._last_lines_in(self._recent.popleft()):
                self._last_lines[shape] = excerpt
                del self._last_places[shape]
        if self._keywords.renew_scanner(chunk.data):
            self._sieve = None

    def finish(self, last: Chunk) -> list[Excerpt]:
        last_lines = self._last_lines | dict(found for chunk in self._recent for found in self._last_lines_in(chunk))
        kept = [*self._kept, *last_lines.values(), *last.excerpts([last.lines_around(len(last.data), ENDS, 0)])]
        for scanner, chunk in self._last_chunks.items():
            kept += chunk.excerpts([_last_rounds(chunk, scanner.find(chunk.data))])
        return kept

    def _hits(self, chunk: Chunk) -> tuple[list[int], Sifted | None]:
        """Places in the lines that hold a keyword, less those that the sieve knows."""
        if not self._is_flooded and len(places := self._keywords.scanner.find(chunk.data, FLOOD)) < FLOOD:
            return places, None
        self._sieve = self._sieve or Sieve(self._keywords.scanner, self._keywords.numbered, self._shapes)
        sifted = self._sieve.sift(chunk)
        self._last_places.update((shape, chunk.start + at) for shape, at in sifted.last.items())
        self._is_flooded = sifted.known + len(sifted.news) >= FLOOD
        return sifted.news, sifted

    def _holds(self, scanner: Scanner, chunk: Chunk, sifted: Sifted | None) -> bool:
        """A search that finds nothing reads the whole chunk, which the sieve can often spare it."""
        if sifted and not sifted.has_new_layouts and scanner not in self._last_chunks:
            return False
        if sifted and not sifted.has_other_lines:
            return any(scanner.find(chunk.data[slice(*chunk.line_around(at))], 1) for at in sifted.last.values())
        return bool(scanner.find(chunk.data, 1))

    def _sort_out(self, places: list[int], chunk: Chunk) -> tuple[dict[Span, bool], list[Span]]:
        """Lines of a new shape, and whether each gets its context; and the repeats that tell something."""
        new, repeats, end, limit = {}, [], chunk.begin, chunk.line_around(chunk.seam - 1)[1]
        thrift = THRIFT if self._taken_by_shapes > AMPLE else 1
        for at in places:
            if not end <= at < limit:
                continue
            begin, end = span = chunk.line_around(at)
            line = chunk.data[begin:end]
            if known := self._shapes.get(shape := shape_of(line)):
                self._last_places[shape] = max(chunk.start + min(at, chunk.seam - 1), self._last_places.get(shape, 0))
                repeats += [span] * self._tells_more(known, line)
            elif count := self._keywords.charge(line, "shapes", MAX_SHAPES // thrift):
                new[span] = count <= SHAPES_WITH_CONTEXT // thrift
                self._shapes[shape] = LineShape(has_context=new[span])
                self._shapes[shape].learns_from(line)
        return new, repeats

    def _tells_more(self, shape: LineShape, line: bytes) -> bool:
        counters, is_news = shape.counters, shape.learns_from(line)
        if is_news and not shape.has_context:
            self._keywords.charge(line, "repeats", MAX_BARE_REPEATS)
        elif not is_news and self._is_flooded and self._sieve:
            self._keywords.charge(line, "idle", MAX_IDLE)
        if shape.counters != counters:  # The sieve would go on passing numbers that no longer matter.
            self._sieve = None
        return is_news

    def _last_lines_in(self, chunk: Chunk) -> list[tuple[bytes, Excerpt]]:
        spans = {}
        for shape, place in self._last_places.items():
            if chunk.begin <= (at := place - chunk.start) < chunk.seam:
                spans[shape] = span = chunk.line_around(at)
                if shape in self._shapes and self._shapes[shape].has_context:
                    spans[shape] = chunk.lines_around(span[0], CONTEXT, CONTEXT)
        return list(zip(sorted(spans, key=spans.__getitem__), chunk.excerpts(spans.values()), strict=True))

    def _progress_after(self, places: list[int], chunk: Chunk) -> Iterator[Span]:
        self._wants_progress = bool(places)
        for at in places if self._last_chunks.get(self._progress) is chunk else ():
            upcoming = self._progress.find(chunk.data[at:], 2 * STEPS_KEPT)
            yield from (chunk.line_around(at + place) for place in upcoming)
            self._wants_progress = len(upcoming) < STEPS_KEPT


def _last_rounds(chunk: Chunk, places: list[int]) -> Span:
    """Back to where the writer of the last line had printed a few more, so that every other is likely to be there."""
    begin, end = chunk.line_around(places[-1])
    tag = next((match[0] for match in telling_numbers(chunk.data[begin:end])), b"")
    own = [match.start() for match in re.finditer(re.escape(tag) + rb"\D", chunk.data[:end].lower())] if tag else []
    return chunk.lines_around(places[-1], max(ENDS, places[-1] - min(own[-1 - ROUNDS_KEPT :], default=end)), 0)
