"""Pass over the lines of a flood that are known already, with a few array operations for each chunk.

A line's *layout* is the line with its numerals blanked. Lines of one layout have the same keywords and the same shape,
and their telling numbers stand in the same columns. So Python looks once at each layout, and once at each new number.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from faultbox.detect.records.chunks import LONGEST, Chunk
from faultbox.detect.records.scanner import Scanner
from faultbox.detect.records.shapes import NUMERALS, LineShape, shape_of, telling_numbers

SLOT_BITS = 20
MAX_LAYOUTS = 1 << 16
WORD = 8
PIECE, MAX_PIECES = 6, 16  # Telling numbers are hashed in pieces, each of which leaves a word room to mix in.
PLAIN, UNKNOWN = 0, -1  # In place of a layout's number: it has no keyword; it has not been seen.

Array = Any

_BLANKED = bytes.maketrans(NUMERALS, b"0" * len(NUMERALS))
_ODD, _SLOT_BITS = np.uint64(0x9E3779B97F4A7C15), np.uint64(SLOT_BITS)
_WEIGHTS = np.cumprod(np.full(MAX_PIECES + 1, _ODD))
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(WORD + 1)], np.uint64)


class _Memo:
    """Numbers by 64-bit hash, for whole arrays. A hash can lose its slot to another, and is then unknown again."""

    def __init__(self) -> None:
        self._entries = np.zeros(1 << SLOT_BITS, np.uint64)  # The bits of a hash that are not its slot, then a number.

    def get(self, hashes: Array) -> Array:
        rest = self._entries.take(self._slots(hashes)) ^ (hashes << _SLOT_BITS)
        return np.where(rest >> _SLOT_BITS, 0, rest.view(np.int64)) + UNKNOWN

    def put(self, hashes: Array, values: Array) -> None:
        self._entries[self._slots(hashes)] = hashes << _SLOT_BITS | np.asarray(values - UNKNOWN, np.uint64)

    def _slots(self, hashes: Array) -> Array:
        return (hashes >> np.uint64(64 - SLOT_BITS)).view(np.int64)


class Sifted(NamedTuple):
    news: list[int]  # Places in the lines that Python has to look at.
    last: dict[bytes, int]  # Where the last line of each known shape is.
    known: int  # Lines of those shapes.
    has_other_lines: bool
    has_new_layouts: bool


class Sieve:
    def __init__(self, scanner: Scanner, numbered: Scanner, shapes: Mapping[bytes, LineShape]) -> None:
        """As "Xid 13" has the layout of the keyword "Xid 79", the lines that `numbered` finds are always searched."""
        self._scanner, self._numbered, self._shapes = scanner, numbered, shapes
        self._layout_memo, self._number_memo = _Memo(), _Memo()
        self._layouts: dict[bytes, int] = {}  # Those with a keyword, numbered from 1.
        self._numbers: set[int] = set()
        self._shape_numbers: dict[bytes, int] = {}
        self._shape_of, self._piece_counts = np.zeros((2, MAX_LAYOUTS), np.int64)  # By layout, as are the next.
        self._columns = np.zeros((MAX_PIECES, MAX_LAYOUTS), np.int64)
        self._masks = np.zeros((MAX_PIECES, MAX_LAYOUTS), np.uint64)
        self._scratch = np.zeros((3, 0), np.uint8)

    def sift(self, chunk: Chunk) -> Sifted:
        data = np.frombuffer(chunk.data, np.uint8)
        if self._scratch.shape[1] < len(data) + WORD:  # Fresh memory for each chunk would cost more than the work.
            self._scratch = np.zeros((3, 2 * WORD * (len(data) // WORD + 1)), np.uint8)
            self._scratch[2] = 9
        bounds = self._line_bounds(chunk, data)
        hashes = self._layout_hashes(data, bounds)
        layouts = self._layout_memo.get(hashes)
        unknown = np.flatnonzero(layouts == UNKNOWN)
        news = self._look_up(chunk.data, bounds, unknown, hashes, layouts) if len(unknown) else []
        known = np.flatnonzero(layouts > PLAIN)
        starts, layouts = bounds.take(known), layouts.take(known)
        shapes, last = self._shape_of.take(layouts), np.full(len(self._shape_numbers), -1)
        news += self._with_new_numbers(chunk.data, starts, layouts, shapes)
        last[shapes] = starts
        by_shape = {shape: at for shape, at in zip(self._shape_numbers, last.tolist(), strict=True) if at >= 0}
        return Sifted(sorted(news), by_shape, len(known), len(known) < len(hashes), len(unknown) > 0)

    def _line_bounds(self, chunk: Chunk, data: Array) -> Array:
        breaks = chunk.newlines
        if b"\r" in chunk.data:
            returns = np.flatnonzero(data[:-1] == ord("\r"))
            breaks = np.sort(np.concatenate([breaks, returns[data.take(returns + 1) != ord("\n")]]), kind="stable")
        inner = breaks[slice(*np.searchsorted(breaks, [chunk.begin, chunk.seam - 1]))]
        return np.concatenate([[chunk.begin], inner + 1, [chunk.line_around(chunk.seam - 1)[1]]])

    def _layout_hashes(self, data: Array, bounds: Array) -> Array:
        """The sum of a line's words, and its length. So a layout has eight hashes, by where in a word it starts."""
        blanked, letters, nines = self._scratch[:, : len(data)]
        np.subtract(data, ord("0"), out=blanked)  # This takes the digits to 9 or less, and the next takes a to f.
        np.minimum(blanked, np.subtract(data, ord("f") - 9, out=letters), out=blanked)
        np.maximum(blanked, nines, out=blanked)  # With a scalar, numpy would take ten times as long.
        words, sums = self._scratch[:2].view(np.uint64)[:, : len(data) // WORD + 1]
        np.cumsum(words, out=sums)
        index = bounds >> 3
        before = sums.take(index) - (words.take(index) & (~_LOW_BYTES).take(bounds & 7))
        return np.diff(before + bounds.view(np.uint64) * _ODD) * _ODD

    def _look_up(self, data: bytes, bounds: Array, lines: Array, hashes: Array, layouts: Array) -> list[int]:
        """Fills in the layouts of these lines. Gives the keywords of those that Python has to look at."""
        begins, ends = bounds.take(lines), bounds.take(lines + 1)
        apart = np.concatenate([[True], begins[1:] != ends[:-1], [True]])
        text = b"".join(map(data.__getitem__, map(slice, begins[apart[:-1]].tolist(), ends[apart[1:]].tolist())))
        ends_in_text, places = np.cumsum(ends - begins), np.array(self._scanner.find(text), np.int64)
        layouts[lines], news = PLAIN, []
        numbered = set(lines.take(np.searchsorted(ends_in_text, self._numbered.find(text), "right")).tolist())
        layouts[list(numbered)] = UNKNOWN
        holders = np.searchsorted(ends_in_text, places, "right")
        places, holders = places + (ends - ends_in_text).take(holders), lines.take(holders)
        spans = zip(bounds.take(holders).tolist(), bounds.take(holders + 1).tolist(), strict=True)
        for at, line, (begin, end) in zip(places.tolist(), holders.tolist(), spans, strict=True):
            layout = data[begin:end].translate(_BLANKED) if end - begin <= LONGEST and line not in numbered else b""
            if layout not in self._layouts:
                news.append(at)
                if layout:
                    self._learn(layout, data[begin:end])
            layouts[line] = self._layouts.get(layout, UNKNOWN)
        self._layout_memo.put(hashes.take(lines), layouts.take(lines))
        return news

    def _learn(self, layout: bytes, line: bytes) -> None:
        number, shape = len(self._layouts) + 1, shape_of(line)
        counters = self._shapes[shape].counters if shape in self._shapes else ()
        found = (one.span(one.lastindex or 0) for at, one in enumerate(telling_numbers(line)) if at not in counters)
        pieces = [(at, min(PIECE, end - at)) for begin, end in found for at in range(begin, end, PIECE)]
        if len(pieces) <= MAX_PIECES and number < MAX_LAYOUTS:
            self._layouts[layout], self._piece_counts[number] = number, len(pieces)
            self._shape_of[number] = self._shape_numbers.setdefault(shape, len(self._shape_numbers))
            for index, (column, width) in enumerate(pieces):
                self._columns[index, number], self._masks[index, number] = column, _LOW_BYTES[width]

    def _with_new_numbers(self, data: bytes, starts: Array, layouts: Array, shapes: Array) -> list[int]:
        word_at = np.ndarray(len(data) - WORD + 1, "<u8", data, strides=(1,))
        hashes = (shapes + 1).view(np.uint64) * _WEIGHTS[-1]
        for index in range(self._piece_counts.take(layouts).max(initial=0)):
            places = np.minimum(starts + self._columns[index].take(layouts), len(word_at) - 1)
            hashes += (word_at[places] & self._masks[index].take(layouts)) * _WEIGHTS[index]
        unknown = np.flatnonzero(self._number_memo.get(hashes) == UNKNOWN)
        self._number_memo.put(hashes.take(unknown), PLAIN)
        firsts = dict(zip(hashes.take(unknown[::-1]).tolist(), starts.take(unknown[::-1]).tolist(), strict=True))
        news = [at for key, at in firsts.items() if key not in self._numbers]
        self._numbers.update(firsts)
        return news
