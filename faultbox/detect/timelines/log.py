"""One log, with each process's lines put together, however they were interleaved."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate, chain, islice
from typing import NamedTuple

from faultbox.detect.dialects import Dialect, Saying, dialects, patterns_for
from faultbox.detect.records.chunks import Excerpt
from faultbox.detect.records.cleaning import NEW_MESSAGE, Line, clean_lines
from faultbox.detect.rules.pattern import Pattern, letters_of
from faultbox.model.findings import Quote
from faultbox.plumbing.text import printable

QUOTE_WIDTH = 320
MAX_MATCHES = 1 << 18  # For one pattern in one log.
_COLUMNS = 1 << 24

_OF_A_REPORT = re.compile(r"(?:time|host|rank|exitcode|error_file|traceback) ?:|[=-]{20}|Root Cause|\[\d+\]:$")


class Remark(NamedTuple):
    """A place where a launcher or framework said something."""

    position: int
    offset: int
    line: Line
    groups: dict[str, str]


class Log:
    """The timelines are one string, for patterns to search. An *offset* is into that; a *position* orders in time."""

    def __init__(self, name: str, excerpts: Iterable[Excerpt]) -> None:
        self.name = name
        self.in_order = clean_lines(excerpts)
        timelines = _timelines(self.in_order)
        self.lines = list(chain.from_iterable(timelines))
        pieces = [line.text if line.wrapped else line.text + "\n" for line in self.lines]
        self.text = "".join(pieces)
        self._starts = [0, *accumulate(map(len, pieces))]
        self._timeline_starts = [self._starts[index] for index in (0, *accumulate(map(len, timelines)))]
        self.letters = letters_of(self.text)
        self._marks: dict[tuple[Saying, ...], list[Remark]] = {}

    @cached_property
    def dialects(self) -> list[Dialect]:
        raw = "\n".join(line.raw for line in self.lines).lower()
        return [one for one in dialects().values() if not one.signs or any(map(raw.__contains__, one.signs))]

    def matches(self, pattern: Pattern) -> Iterator[re.Match[str]]:
        return islice(pattern.compiled.finditer(self.text) if pattern.may_match(self.letters) else (), MAX_MATCHES)

    def marks(self, *sayings: Saying) -> list[Remark]:
        """Oldest first."""
        if sayings not in self._marks:
            matches = (match for one in sayings for pattern in patterns_for(one) for match in self.matches(pattern))
            self._marks[sayings] = sorted(map(self.mark, matches), key=lambda mark: mark.position)
        return self._marks[sayings]

    def mark(self, match: re.Match[str]) -> Remark:
        groups = {name: text for name, text in match.groupdict().items() if text}
        return Remark(self.position(start := match.start()), start, self.line_at(start), groups)

    def index_at(self, offset: int) -> int:
        return min(bisect_right(self._starts, offset), len(self.lines)) - 1

    def offset_of(self, index: int) -> int:
        return self._starts[index]

    def line_at(self, offset: int) -> Line:
        return self.lines[self.index_at(offset)]

    def position(self, offset: int) -> int:
        index = self.index_at(offset)
        return self.lines[index].order * _COLUMNS + min(offset - self._starts[index], _COLUMNS - 1)

    def clock_at(self, offset: int) -> str:
        """Names the positions that can be compared with this one. Unstamped lines of two hosts come in any order."""
        line = self.line_at(offset)
        return f"{self.name} {line.origin.source}" if line.origin.host and not self._is_stamped else self.name

    @cached_property
    def _is_stamped(self) -> bool:
        return all(line.time for line in self.lines)

    def order_at(self, position: int) -> int:
        return position // _COLUMNS

    def timeline_start(self, offset: int) -> int:
        return self._timeline_starts[bisect_right(self._timeline_starts, offset) - 1]

    def starts_a_message(self, begin: int, end: int) -> bool:
        """Whether a new message starts on one of the lines after that of `begin`, up to that of `end`."""
        lines = self.lines[self.index_at(begin) + 1 : self.index_at(end) + 1]
        return self.timeline_start(end) > begin or any(NEW_MESSAGE.match(line.text) for line in lines)

    def before(self, offset: int, reach: int) -> str:
        """What the same process wrote up to `offset`."""
        return self.text[max(self.timeline_start(offset), offset - reach) : offset]

    def line_before(self, offset: int, reach: int) -> str:
        """The message up to `offset`, from the start of its line or from `reach` characters back."""
        return self.text[max(0, offset - reach) : offset].rpartition("\n")[2]

    def line_after(self, offset: int, reach: int) -> str:
        return self.text[offset : offset + reach].partition("\n")[0]

    def raw_before(self, offset: int, reach: int) -> str:
        """The same stretch as `line_before`, with the prefixes that say who wrote it and at what level."""
        index = self.index_at(offset)
        column = self._raw_column(index, offset)
        raw = self.lines[index].raw[max(0, column - reach) : column]
        while index and self.lines[index - 1].wrapped and len(raw) < reach:
            index -= 1
            raw = self.lines[index].raw + raw
        return raw

    def quote(self, offset: int) -> Quote:
        index = self.index_at(offset)
        return self.quote_line(self.lines[index], self._raw_column(index, offset))

    def quote_line(self, line: Line, column: int = 0) -> Quote:
        begin = 0
        if len(line.raw) > QUOTE_WIDTH and column > QUOTE_WIDTH // 3:
            begin = line.raw.find(" ", column - 60, column) + 1 or column
        return Quote(self.name, line.number, printable(line.raw[begin : begin + QUOTE_WIDTH].strip()))

    def _raw_column(self, index: int, offset: int) -> int:
        """Cleaning only removes characters, so the raw column is at or after the clean one."""
        line = self.lines[index]
        column = offset - self._starts[index]
        slack = len(line.raw) - len(line.text)
        for length in (24, 6):
            words = line.text[column : column + length]
            if words and (found := line.raw.find(words, column, column + slack + len(words))) >= 0:
                return found
        return column + slack


def _timelines(lines: list[Line]) -> list[list[Line]]:
    """A process tags only the first line of a long message, so the rest stays with that line."""
    timelines: dict[tuple[str, str], list[Line]] = {}
    latest: dict[str, list[Line]] = {}  # By source.
    for line in lines:
        source, process = line.origin[:2]
        own, previous = timelines.setdefault((source, process), []), latest.get(source)
        if not process and previous and previous is not own and _carries_on(line, own):
            own = previous
        own.append(line)
        latest[source] = own
    return list(filter(None, timelines.values()))


def _carries_on(line: Line, untagged: list[Line]) -> bool:
    follows_a_frame = bool(untagged) and untagged[-1].text.startswith('File "')
    return not (follows_a_frame or NEW_MESSAGE.match(line.text) or _OF_A_REPORT.match(line.text))
