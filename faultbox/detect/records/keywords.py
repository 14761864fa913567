"""The keywords of one large log, and how much of each it can afford to keep.

A keyword that a job uses in ever new lines, as in "failed to decode" and a file's name, is muted where those words
follow it. It is still found elsewhere, and so are the longer keywords that hold it.
"""

from collections import Counter, defaultdict, deque
from functools import cached_property
from itertools import takewhile

from faultbox.detect.records.scanner import Scanner, scanner_for, scanner_for_any_digits
from faultbox.plumbing.phrases import Phrases

FOLLOWING = 8  # Bytes.
RECENT, ODD = 32, 4  # What is muted is what so many of its last lines have in common, but for a few odd ones.
RESPITE = 64  # Lines that a keyword may cost again before more of it is muted.

_AS_ZERO = bytes.maketrans(b"123456789", b"000000000")


class Keywords:
    def __init__(self, words: frozenset[str], sample: bytes) -> None:
        self._words, self.scanner = sorted(words), scanner_for(words, sample)
        self._finder = Phrases({word.encode(): word for word in self._words})
        self._muted: dict[str, bytes] = {}
        self._is_stale = False
        self._costs: Counter[tuple[str, str]] = Counter()
        self._recent: dict[str, deque[bytes]] = defaultdict(lambda: deque(maxlen=RECENT))

    @cached_property
    def numbered(self) -> Scanner:
        return scanner_for_any_digits(frozenset(self._words))

    def charge(self, line: bytes, reason: str, limit: int) -> int:
        """Counts the line against each of its keywords. Gives the lowest count, or 0 if it has none."""
        line, counts = line.lower(), {}
        for _, end, word in self._finder.find(line):
            following = line[end : end + FOLLOWING].translate(_AS_ZERO)
            if word not in self._muted or not following.startswith(self._muted[word]):
                self._recent[word].append(following)
                counts[word] = self._costs[word, reason] + 1
        for word, count in counts.items():
            self._costs[word, reason] = count if count < limit else limit - RESPITE
            if count >= limit:
                first, *_, last = sorted(self._recent[word])[ODD:-ODD]
                self._muted[word], self._is_stale = _shared_start(first, last, self._muted.get(word, last)), True
        return min(counts.values(), default=0)

    def renew_scanner(self, sample: bytes) -> bool:
        """If more has been muted."""
        is_stale, self._is_stale = self._is_stale, False
        if is_stale:
            self.scanner = scanner_for(frozenset(self._words), sample, self._muted)
        return is_stale


def _shared_start(*texts: bytes) -> bytes:
    """Up to the first digit, since numbers differ in width."""
    columns = takewhile(lambda column: len(set(column)) == 1, zip(*texts, strict=False))
    return b"".join(bytes(column[0] for column in columns).partition(b"0")[:2])
