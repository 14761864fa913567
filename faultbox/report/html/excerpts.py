"""The lines around each quoted line, read in bounded memory from a file of any size."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from faultbox.detect.records.exports import NotALog
from faultbox.detect.records.plain_text import plain_text
from faultbox.plumbing.compressed import open_plain
from faultbox.privacy.masking import notice

BEFORE, AFTER = 14, 4  # What leads up to an error, such as its traceback, says more than what follows.
MAX_LINE_BYTES = 1000
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")


class QuotedLines(NamedTuple):
    id: str
    lines: dict[int, str]
    cited: Collection[int]


def read_excerpt(id: str, path: Path, cited: Collection[int]) -> QuotedLines | None:
    wanted = sorted({number for line in cited for number in range(max(1, line - BEFORE), line + AFTER + 1)})
    lines = {}
    with suppress(OSError, NotALog), open_plain(path) as stream:
        for number, line in _starts_of(wanted, plain_text(stream)):
            text = _COLOUR.sub("", line[:MAX_LINE_BYTES].decode(errors="replace")).rstrip()
            lines[number] = text + (" …" if len(line) > MAX_LINE_BYTES else "")
    notice("\n".join(lines.values()))  # They are shown one by one, but a private key takes several.
    return QuotedLines(id, lines, cited) if lines.keys() & set(cited) else None


def _starts_of(wanted: list[int], blocks: Iterator[bytes]) -> Iterator[tuple[int, bytes]]:
    first, start = 1, b""  # The line in which the next block begins, and a little more than is shown of it.
    for block in blocks:
        count = block.count(b"\n")
        if here := wanted[bisect_left(wanted, first) : bisect_left(wanted, first + count)]:
            lines = (start + block).split(b"\n")
            yield from ((number, lines[number - first]) for number in here)
        first += count
        start = (block.rpartition(b"\n")[2] if count else start + block)[: MAX_LINE_BYTES + 1]
        if first > wanted[-1]:
            return
    if start and first in wanted:
        yield first, start
