"""Find any number of phrases in one pass, in a time that does not grow with their number.

Hyperscan picks candidates by their last eight bytes, so it slows down on ten thousand hosts of one domain. It is given
only an anchor of each phrase: the eight bytes that the fewest others have.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Generic, TypeVar

Meaning = TypeVar("Meaning")

_ANCHOR = 8


class Phrases(Generic[Meaning]):
    def __init__(self, meanings: Mapping[bytes, Meaning]) -> None:
        import hyperscan  # Most commands have no need of it.

        self._meanings = meanings
        holders = Counter(piece for phrase in meanings for piece in _pieces(phrase))
        extents: defaultdict[bytes, set[tuple[int, int]]] = defaultdict(set)
        for phrase in meanings:
            anchor = min(_pieces(phrase), key=holders.__getitem__)
            anchor_end = phrase.index(anchor) + len(anchor)
            extents[_without_nul(anchor)].add((anchor_end, len(phrase) - anchor_end))
        self._extents = list(map(tuple, extents.values()))  # How far phrases reach to each side of an anchor's end.
        self._database = hyperscan.Database()
        if extents:
            self._database.compile(list(extents), ids=list(range(len(extents))), flags=0, literal=True)

    def find(self, text: bytes) -> Iterator[tuple[int, int, Meaning]]:
        """The start, the end and the meaning of each, also where they overlap."""
        anchors: list[tuple[int, int]] = []
        if self._extents:
            self._database.scan(_without_nul(text), lambda index, _start, end, _flags, _: anchors.append((index, end)))
        size, meaning_of = len(text), self._meanings.get
        for index, at in anchors:
            for before, after in self._extents[index]:
                start, end = at - before, at + after
                if start >= 0 and end <= size and (meaning := meaning_of(text[start:end])) is not None:
                    yield start, end, meaning


def _pieces(phrase: bytes) -> list[bytes]:
    return [phrase[start : start + _ANCHOR] for start in range(max(0, len(phrase) - _ANCHOR) + 1)]


def _without_nul(text: bytes) -> bytes:
    """Hyperscan's binding ends a literal there."""
    return text.replace(b"\0", b" ")
