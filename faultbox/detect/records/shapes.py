"""What lines have in common that differ only in their numbers, and which of those numbers tell something."""

import re

MAX_REPEATS = 1 << 16  # Of each shape.
# A shape that comes in more variants than these allow has a counter among its numbers. A host has eight ranks.
VARIANTS, VARIANTS_OF_A_WRITER = 2048, 8

NUMERALS = b"0123456789abcdef"
_TELLING = re.compile(  # The last group holds a process, a code or a call. The others name the writer.
    rb"(?:rank|default|trainer|\btp)\W{0,9}(\d+)|(?:pod|host)\W{1,9}([\w.-]*\d)"
    rb"|(?:^|z )\s*([\w.-]*\d) *[:|](?= )|:(\d+)(?=:\d+ \[)|,(\d+)\]<|\[(\d+)\]<"
    rb"|(?:rank|task|pid|process|code|signal|seqnum|numelin|work)[^\d,\[]{0,24}(\d+)"
)


def shape_of(line: bytes) -> bytes:
    return line.translate(None, NUMERALS).strip()


def telling_numbers(line: bytes) -> list[re.Match[bytes]]:
    """The number is the last group of each."""
    return list(_TELLING.finditer(line.lower()))


class LineShape:
    """The lines of one shape so far."""

    def __init__(self, has_context: bool) -> None:
        self.has_context = has_context
        self.counters: frozenset[int] = frozenset()  # Which of its telling numbers have turned out to tell nothing.
        self._variants: set[frozenset[tuple[int, bytes]]] = set()
        self._values: dict[int, set[bytes]] = {}

    def learns_from(self, line: bytes) -> bool:
        """Whether it comes from another writer, or has another code or call."""
        found = {index: match for index, match in enumerate(telling_numbers(line)) if index not in self.counters}
        variant = frozenset((index, match[match.lastindex or 0]) for index, match in found.items())
        if variant in self._variants:
            return False
        self._variants.add(variant)
        for index, number in variant:
            self._values.setdefault(index, set()).add(number)
        if len(self._variants) > VARIANTS:
            counts = {index: len(self._values[index]) for index in found}
            writers = [index for index, match in found.items() if match.lastindex != _TELLING.groups]
            writer = max(writers, key=counts.__getitem__, default=-1)
            allowed = VARIANTS + VARIANTS_OF_A_WRITER * counts.pop(writer, VARIANTS // 2)
            if len(self._variants) > min(allowed, MAX_REPEATS):
                self.counters |= {max(counts, key=counts.__getitem__, default=writer)}
                self._variants = {frozenset(n for n in one if n[0] not in self.counters) for one in self._variants}
        return True
