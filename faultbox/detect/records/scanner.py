"""Look for several hundred keywords at once, about as fast as a file can be read."""

import re
import sys
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import lru_cache

import hyperscan

SAMPLE = 16 << 10
HASHED = 8  # Hyperscan picks candidates by a word's last bytes.

_TEXT = set(bytes([*b"\t\n\r\x1b", *range(32, 127), *range(0xC2, 0xF5)]).lower())  # What can begin a character.


class Scanner:
    def __init__(self, patterns: Collection[bytes], *, literal: bool = True) -> None:
        self._database = hyperscan.Database() if patterns else None
        if self._database:
            self._database.compile(sorted(patterns), flags=hyperscan.HS_FLAG_CASELESS, literal=literal)

    def find(self, text: bytes, limit: int = sys.maxsize) -> list[int]:
        """Where each of the first matches ends, in any case."""
        places: list[int] = []

        def note(_id: int, _begin: int, end: int, _flags: int, _context: object) -> bool:
            places.append(end - 1)
            return len(places) >= limit

        if self._database:
            with suppress(hyperscan.ScanTerminated):
                self._database.scan(text, match_event_handler=note)
        return places


def scanner_for(keywords: frozenset[str], sample: bytes, muted: Mapping[str, bytes] = {}) -> Scanner:
    """A muted keyword is not found before those bytes, of which the last may be 0 for any digit."""
    sample = sample[-SAMPLE:].lower()
    words = {_with_a_rare_ending(word, sample) for word in _shortest(keywords.difference(muted))}
    for word, following in muted.items():  # As one regular expression, these would take three times as long.
        for at, usual in enumerate(following):
            others = _TEXT.difference(b"0123456789" if usual == ord("0") else [usual])
            words.update(word.encode() + following[:at] + bytes([other]) for other in others)
    return Scanner(words)


def scanner_for_any_digits(keywords: frozenset[str]) -> Scanner:
    """Finds the keywords that hold a digit, and what differs from them only there."""
    numbered = (word for word in _shortest(keywords) if re.search(rb"\d", word))
    return Scanner([re.sub(rb"\d", b"[0-9a-f]", re.escape(word)) for word in numbered], literal=False)


@lru_cache(maxsize=8)
def _shortest(keywords: frozenset[str]) -> list[bytes]:
    """While "error" is looked for, "cuda error" need not be, and fewer words scan faster."""
    words: list[bytes] = []
    for keyword in sorted(map(str.encode, keywords), key=len):
        if not any(map(keyword.__contains__, words)):
            words.append(keyword)
    return words


def _with_a_rare_ending(word: bytes, sample: bytes) -> bytes:
    """In a flood of timeouts, "wait timeout" is a candidate on every line, and "wait timeou" on none."""
    starts = (word[:length] for length in range(len(word), HASHED - 1, -1))
    return next((start for start in starts if start[-HASHED:] not in sample), word)
