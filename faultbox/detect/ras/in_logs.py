"""Find a RAS report in a log: alone in its file, below a prompt, or among a job's output."""

import re
from collections.abc import Iterator

from faultbox.detect.ras.report import RasReport
from faultbox.detect.records.chunks import Excerpt
from faultbox.detect.records.cleaning import clean_lines
from faultbox.detect.records.folding import WHOLE
from faultbox.detect.rules.pattern import letters_of
from faultbox.detect.timelines.log import Log

_TEXT_SIGN, _JSON_SIGN = "CUDA runtime version ", '"communicators_count"'
_PARTS = ("Communicator ranks have different", "Missing communicator data", "considered dead", "managed by process")
KEYWORDS = frozenset(sign.strip().lower() for sign in (_TEXT_SIGN, _JSON_SIGN, *_PARTS))

MAX_BYTES = 256 << 20
_MAX_TEXT = 16 << 20
_NEAR_THE_START = 16 << 10
_OPENING = re.compile(r"CUDA runtime version -?\d+, driver version")
_SECTION = re.compile(r"#\d+-\d+ \(\w+\) (?:INCOMPLETE|ERROR|MISMATCH)$|DEAD$|INCOMPLETE$")


def opens_as_json(head: bytes) -> bool:
    return b'"communicators' in head.replace(b"\0", b"")  # The list or its count, however the keys are sorted.


def keeping(blocks: Iterator[bytes], kept: bytearray) -> Iterator[bytes]:
    """Passes a log on, and keeps a copy if it opens with a report. Folding a large one would lose its ranks."""
    for number, block in enumerate(blocks):
        head = block[:_NEAR_THE_START] if number == 0 and len(block) > WHOLE else b""
        if kept or opens_as_json(head) or _OPENING.search(head.decode(errors="replace")):
            kept += block
        if len(kept) > MAX_BYTES:
            kept.clear()
        yield block


def last_report(log: Log, kept: bytearray) -> tuple[RasReport, int] | None:
    """With its position."""
    if not any(letters_of(keyword) in log.letters for keyword in KEYWORDS):
        return None
    openings = [line for line in log.in_order if _JSON_SIGN in line.text or _OPENING.match(line.text)]
    # People also paste only the part that shows the trouble.
    first = openings[-1] if openings else next((line for line in log.in_order if _SECTION.match(line.text)), None)
    if first is None:
        return None
    # Most logs hold no report, and need not wait for these.
    from faultbox.detect.ras.json_form import read_json_form
    from faultbox.detect.ras.text_form import read_text_form

    position = log.position(log.offset_of(next(index for index, line in enumerate(log.lines) if line is first)))
    data, is_json = bytes(kept), _JSON_SIGN in first.text
    at = data.rfind((_JSON_SIGN if is_json else _TEXT_SIGN).encode())
    if is_json and at >= 0:
        return read_json_form(log.name, _object_around(data, at)), position
    lines = [line for line in log.in_order if line.origin.source == first.origin.source]
    if is_json:
        data = "\n".join(line.text for line in lines).encode(errors="replace")
        return read_json_form(log.name, _object_around(data, data.rfind(_JSON_SIGN.encode()))), position
    if at >= 0:
        at = data.rfind(b"\n", 0, at) + 1
        lines = clean_lines([Excerpt(data.count(b"\n", 0, at) + 1, data[at : at + _MAX_TEXT])])
    elif openings:
        lines = [line for line in lines if line.order >= first.order]
    return read_text_form(log.name, ((line.text, log.quote_line(line)) for line in lines)), position


def _object_around(data: bytes, at: int) -> str:
    """From the brace that opens it."""
    opened = [0]
    for brace in re.finditer(rb"[{}]", data[:at]):
        if brace[0] == b"{":
            opened.append(brace.start())
        elif len(opened) > 1:
            opened.pop()
    return data[opened[-1] :].decode(errors="replace")
