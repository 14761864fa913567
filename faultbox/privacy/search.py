"""Run many patterns over a text of any size, in about the time of one.

Python's `re` has look-around and cheap matches, but reads the text once for each pattern. RE2 reads it once for all of
them. So RE2 tells which patterns could match in each stretch of the text, and `re` tries only those.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import re2

STRETCH = 4 << 10
OVERLAP = 200  # For a name on one line, whose value is on the next.
LONGEST_MATCH = 8 << 10  # A private key.
CONTEXT = 40
MAX_REMEMBERED = 1 << 17

_AS_LETTERS = bytes(range(128)) + b"x" * 128  # RE2's \w is ASCII alone.
_TOKEN = re.compile(r"\(\?(?:P<\w+>|<?[=!])|\[(?:\\.|[^\]\\])+\]|\\.|\{\d+,\d+\}|.", re.DOTALL)

Reader = Callable[[str], Iterable[tuple[str, str]]]  # From a matched group to the kinds and the private parts in it.


class Mention(NamedTuple):
    kind: str
    word: str
    before: str = ""  # What gave it away, on the same line.
    after: str = ""


class Telltale:
    """Each named group of the pattern is a word of the kind that it is named after, unless it has a reader.

    `re` is slow on a pattern that starts with no fixed character. If every line of a log may match such a one, it has a
    `landmark`, which does start so and ends where the private word does. Then only new words cost a slow search.
    """

    def __init__(self, pattern: str, landmark: str | None = None, **readers: Reader) -> None:
        self.pattern, self._readers = f"(?m){pattern}", readers
        self.landmark = re.compile(landmark) if landmark else None

    @cached_property
    def compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern)

    def mentions(self, match: re.Match[str]) -> Iterator[Mention]:
        for group, value in match.groupdict().items():
            if value:
                name, at = group.rstrip("0123456789"), match.start(group) - match.start()
                for kind, word in self._readers[name](value) if name in self._readers else [(name, value)]:
                    start = match[0].find(word, at)
                    before, after = match[0][:start][-CONTEXT:], match[0][start + len(word) :][:CONTEXT]
                    yield Mention(kind, word, before.rpartition("\n")[2], after.partition("\n")[0])


class Search:
    """Passes over a match that it has seen lately, since a log says the same thing on every line."""

    def __init__(self, telltales: Sequence[Telltale]) -> None:
        self._telltales = tuple(telltales)
        self._gate = _gate(self._telltales)
        self._seen: defaultdict[int, set[str]] = defaultdict(set)  # Matches, by telltale.
        self._landmarks: defaultdict[int, set[str]] = defaultdict(set)

    def new_mentions(self, text: str) -> Iterator[Mention]:
        for start, end in _stretches(text):
            stretch = text[start:end]
            for index in sorted(self._gate.Match(stretch.encode(errors="replace").translate(_AS_LETTERS)) or ()):
                telltale, seen = self._telltales[index], _bounded(self._seen[index])
                if telltale.landmark and not self._has_new_word(index, telltale.landmark, stretch):
                    continue
                reach = LONGEST_MATCH if "long" in telltale.compiled.groupindex else 0
                for match in telltale.compiled.finditer(text, start, end + reach):
                    if match[0] not in seen:
                        seen.add(match[0])
                        yield from telltale.mentions(match)

    def _has_new_word(self, index: int, landmark: re.Pattern[str], stretch: str) -> bool:
        line = stretch.replace("\n", " ")
        words = {line[line.rfind(" ", 0, mark.start()) + 1 : mark.end()] for mark in landmark.finditer(line)}
        known = _bounded(self._landmarks[index])
        is_new = not words <= known
        known.update(word for word in words if len(word) < OVERLAP)
        return is_new


def _bounded(remembered: set[str]) -> set[str]:
    if len(remembered) > MAX_REMEMBERED:
        remembered.clear()
    return remembered


def whole_lines(blocks: Iterable[str]) -> Iterator[str]:
    """The same text, in blocks that end with a line, or else with a word."""
    text = ""
    for block in blocks:
        cut = _boundary(text, len(text) // 2, len(text)) if len(text) > STRETCH else 0
        yield text[:cut]
        text = text[cut:] + block
    yield text


def overlapping(blocks: Iterable[str]) -> Iterator[str]:
    """What gives a word away may lie in the block before it."""
    earlier = ""
    for block in whole_lines(blocks):
        yield earlier + block
        earlier = block[_boundary(block, -2 * LONGEST_MATCH, -LONGEST_MATCH) :]


def _boundary(text: str, start: int, end: int) -> int:
    """The last place in this range at which the text can be cut without cutting a line, or else a word."""
    return next((at + 1 for gap in "\n\r " if (at := text.rfind(gap, start, end)) >= 0), end)


def _stretches(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    while len(text) - start > STRETCH:
        end = _boundary(text, start + STRETCH // 2, start + STRETCH)
        yield start, end
        start = _boundary(text, end - 2 * OVERLAP, end - OVERLAP)
    yield start, len(text)


@cache
def _gate(telltales: tuple[Telltale, ...]) -> Any:
    options = re2.Options()
    options.max_mem = 32 << 20
    gate = re2.Set.SearchSet(options)
    for telltale in telltales:
        gate.Add(_loosened(telltale.pattern))
    gate.Compile()
    return gate


def _loosened(pattern: str) -> str:
    """For RE2, matching wherever the pattern does: without its look-around, word boundaries and upper bounds."""
    kept, depth = [], 0
    for token in _TOKEN.findall(pattern):
        if depth or token in ("(?=", "(?!", "(?<=", "(?<!"):
            depth += token.startswith("(") - (token == ")")
        elif token.startswith("(?P"):
            kept.append("(?:")
        elif token.startswith("{") and len(token) > 1:
            kept.append(f"{token.partition(',')[0]},}}")
        elif token != r"\b":
            kept.append(token)
    return re.sub(r"[^\0-\x7f]", "x", "".join(kept))
