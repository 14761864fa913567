"""A folded log as a file: a line stands wherever output was left out, and says which lines lack their surroundings."""

import re
from collections.abc import Iterator, Sequence

from faultbox.detect.records.chunks import Excerpt

OPENING = "[faultbox left out "
_GAP = re.compile(rf"{re.escape(OPENING)}\d+ bytes(?:; lines that follow and only repeat earlier ones: (\d{{1,9}}))?\]")


def with_gaps_marked(excerpts: Sequence[Excerpt]) -> bytes:
    pieces, end = [], 0
    for index, excerpt in enumerate(excerpts):
        if excerpt.start > end:
            repeats = sum(_repeats_from(index, excerpts))
            note = f"; lines that follow and only repeat earlier ones: {repeats}" if repeats else ""
            newline = "" if index and excerpts[index - 1].data.endswith(b"\n") else "\n"
            pieces.append(f"{newline}{OPENING}{excerpt.start - end} bytes{note}]\n".encode())
        pieces.append(excerpt.data)
        end = excerpt.start + len(excerpt.data)
    return b"".join(pieces)


def repeats_after(line: str) -> int | None:
    """None unless the line marks a gap."""
    gap = _GAP.fullmatch(line.rstrip())
    return None if gap is None else int(gap[1] or 0)


def _repeats_from(first: int, excerpts: Sequence[Excerpt]) -> Iterator[bool]:
    """For each, whether a line ends with it. Several drawings of a progress bar can share one."""
    end = excerpts[first].start
    for index in range(first, len(excerpts)):
        excerpt = excerpts[index]
        if not excerpt.is_repeat or excerpt.start > end:
            return
        end += len(excerpt.data)
        yield excerpt.data.endswith(b"\n") or index + 1 == len(excerpts) or excerpts[index + 1].start > end
