"""Tell a traceback that ended its process from one that a program caught and printed."""

import re
from bisect import bisect_right
from typing import Literal, NamedTuple

from faultbox.detect.stacks import Stack, frames_in, own_frame
from faultbox.detect.timelines.log import Log

HEADER = "Traceback (most recent call last)"
KEYWORDS = frozenset({HEADER.lower(), ", in <module>"})
REACH = 12_000  # The longest traceback that is read back from its exception.
LEAD = 300  # How far before its header a traceback is introduced.

Outcome = Literal["uncaught", "handled", "unknown"]

_HEADER = re.compile(re.escape(HEADER).replace(r"\ ", r"\s"))
_CHAINED = re.compile(r"another\sexception\soccurred|cause\sof\sthe\sfollowing\sexception|Original\s$")
_FINALIZER = re.compile(r':?\s*File "[^"]*", line \d+, in (?:_run_finalizers|__del__)\b')
# Only an exception that nothing caught has unwound as far as the script.
_OUTERMOST_FRAME = re.compile(
    r':?\s*File "(?:(?![^"]*-packages)[^"]*", line \d+, in <module>|[^"]*", line \d+, in (?:_run_module_as|_wrap\b))'
)
_INNER_FRAME = re.compile(r':?\s*File "[^"]*", line \d+, in (?!<module>|_run_module_as|_bootstrap)')
_EXCEPTHOOK_TAG = re.compile(r"\[rank\d+\]: $")
_WARNING_LEVEL = re.compile(r"\bWARNING\b|(?:^|[\[ :])W\d{3,4} ")
_CARRIES_ON = re.compile(
    r"(?i)\b(?:ignor(?:e|ed|ing)|skipping|retrying|fall(?:ing|s)? ?back|optional|continuing|will not be|non-fatal)\b"
)
_FRAME = re.compile(r'File "[^"]+", line \d|\^\^\^|-> \d+ |╰──|\.py:\d+ in ')
_EXCEPTION = re.compile(r"(?:Error|Exception): |ChildFailedError:")  # That one has its message on the lines below.


class Traceback(NamedTuple):
    start: int
    chain_start: int  # Where the first of the exceptions that led to this one starts.
    outcome: Outcome


class Tracebacks:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._catching = sorted(mark.offset for mark in log.marks("catches"))
        chains: list[list[re.Match[str]]] = []
        for header in _HEADER.finditer(log.text):
            if chains and _CHAINED.search(log.before(header.start(), 60)):
                chains[-1].append(header)
            else:
                chains.append([header])
        outcomes = zip(chains, map(self._outcome, chains), strict=True)
        self.all = [Traceback(one.start(), chain[0].start(), outcome) for chain, outcome in outcomes for one in chain]

    def before(self, offset: int) -> Traceback | None:
        """That process's last to start before `offset`, if it is near enough to be what the text there belongs to."""
        index = bisect_right(self.all, offset, key=lambda traceback: traceback.start) - 1
        floor = max(offset - REACH, self._log.timeline_start(offset))
        return self.all[index] if index >= 0 and self.all[index].start >= floor else None

    def frames_before(self, offset: int) -> str:
        traceback = self.before(offset)
        return self._log.before(offset, min(REACH, offset - traceback.chain_start if traceback else REACH))

    def is_of_a_thread(self, offset: int) -> bool:
        own = self.before(offset)
        return own is not None and "in _bootstrap_inner" in self._log.text[own.start : own.start + LEAD]

    def stack_at(self, offset: int) -> Stack | None:
        """The frames that lead up to the exception at `offset`."""
        text = self.frames_before(offset).rpartition(HEADER)[2]
        if self.outcome_at(offset) is None or not (frames := frames_in(text)):
            return None
        file, line, _ = own_frame(frames)
        return Stack(frames, self._log.quote(offset - len(text) + text.rfind(f'File "{file}", line {line}')))

    def outcome_at(self, offset: int) -> Outcome | None:
        """What became of the exception at `offset`. None if no frames lead up to it."""
        log, traceback = self._log, self.before(offset)
        line_start = offset - len(log.line_before(offset, LEAD))
        if traceback and not _EXCEPTION.search(log.text, traceback.start, line_start):
            return traceback.outcome
        if _EXCEPTHOOK_TAG.search(log.raw_before(line_start, 20)):
            return traceback.outcome if traceback else "uncaught"
        # Ranks interleave their tracebacks, and a paste may start in the middle of one.
        return "unknown" if _FRAME.search(log.before(offset, 4 * LEAD)) else None

    def _outcome(self, chain: list[re.Match[str]]) -> Outcome:
        log, start = self._log, chain[0].start()
        prefix = log.raw_before(start, LEAD)
        if self._is_introduced_as_caught(start) or _FINALIZER.match(log.text, chain[0].end()):
            return "handled"
        if not log.line_before(start, LEAD) and _WARNING_LEVEL.search(prefix):
            return "handled"
        if any(_OUTERMOST_FRAME.match(log.text, header.end()) for header in chain):
            return "uncaught"
        has_its_frames = not log.line_at(start).is_repeat  # Else only an outermost one would have been kept.
        if has_its_frames and _EXCEPTHOOK_TAG.search(prefix) and not _INNER_FRAME.match(log.text, chain[-1].end()):
            return "uncaught"
        # Libraries try an optional import, say that they will do without it, and print why.
        introduction = log.raw_before(start - 1, LEAD) if log.before(start, 1) else ""
        if _WARNING_LEVEL.search(introduction) or _CARRIES_ON.search(introduction):
            raised = _EXCEPTION.search(log.text, chain[-1].end(), chain[-1].end() + REACH)
            if raised and log.text.endswith(("Import", "ModuleNotFound"), 0, raised.start()):
                return "handled"
        return "unknown"

    def _is_introduced_as_caught(self, start: int) -> bool:
        index = bisect_right(self._catching, start) - 1
        distance = start - self._catching[index] if index >= 0 else 0
        lead = self._log.before(start, distance) if distance <= LEAD else ""
        return bool(lead) and lead.count("\n") <= 1 + lead.endswith(">\n")
