"""Compare what each rank's NCCL watchdog printed. One timeout names a victim, but several can name the culprit."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from faultbox.detect.candidate import Candidate
from faultbox.detect.culprits.comparison import OTHER_CALLS, compared, split_by
from faultbox.detect.events.facts import facts_of
from faultbox.detect.frames import Frame, users_frame
from faultbox.detect.rules.coded import CodedRule
from faultbox.detect.rules.pattern import Pattern
from faultbox.detect.timelines.job_log import JobLog
from faultbox.model.findings import Quote
from faultbox.plumbing.text import numbered

KEYWORDS = frozenset({"last enqueued", "stack trace of the failed collective", "[tc][rank="})
WORLD_THAT_SHOWS_ITSELF = 16  # So many ranks in a row, but for one, are a whole job.

DIVERGED = CodedRule("watchdog-diverged", "skipped-collective", OTHER_CALLS)
MISMATCH = CodedRule("watchdog-mismatch", "collective-mismatch", OTHER_CALLS)
NEVER_JOINED = CodedRule("watchdog-never-joined", "skipped-collective", OTHER_CALLS)
ELSEWHERE = CodedRule("watchdog-stacks-differ", "skipped-collective", OTHER_CALLS)
SILENT = CodedRule(
    "watchdog-silent-rank",
    "rank-stalled",
    "Read that rank's own output and its host's `dmesg`. While the job hangs, `py-spy dump` shows where the rank is.",
)

_TIMEOUT = Pattern(
    r"\[(?:PG GUID (?P<group>\w+)\S* )?Rank (?P<member>\d{1,9})\] Watchdog caught collective operation timeout: "
    r"WorkNCCL\(SeqNum=(?P<sequence>\d{1,18}), OpType=(?P<op>\w+)(?:, NumelIn=(?P<size>\d{1,18}),)?"
)
# The backend that torch has had since 2.15 names neither the call nor its number.
_BARE_REPORT = Pattern(
    r"\[TC\]\[rank=(?P<member>\d{1,9})\]\[name=(?P<group>[^\]]*)\] "
    r"(?:Operation timed out|Aborting process on rank \d+ due to|nccl hit async error)[^\n]*"
)
_STATUS = Pattern(
    r"\[PG (?:ID \d+ PG GUID )?(?P<group>\w+)(?:\([^)\n]*\))? Rank (?P<member>\d{1,9})\][^\[]*?"
    r"[Ll]ast enqueued (?:NCCL )?work: (?P<enqueued>\d{1,18}),[^\[]*?"
    r"last completed (?:NCCL )?work: (?P<completed>-?\d{1,18})"
)
_STACK = Pattern(r"Stack trace of the failed collective:(?:\s#\d+ \S+ from \S+:\d+)+")
_STACK_FRAME = re.compile(r"#\d+ (\S+) from (\S+):(\d{1,9})")
_TOLD_OF_A_TIMEOUT = re.compile("dump signal|global timeout")
_UNEVEN_OPS = ("send", "recv", "coalesced", "all_to_all", "all_to_all_single", "gather", "scatter")


class Sighting(NamedTuple):
    """Where one rank stood: timed out, in collective `sequence` if it says so; or told that another had failed."""

    rank: int
    quote: Quote
    position: int
    clock: str
    member: int | None = None  # Its number within the group.
    group: str | None = None
    sequence: int = 0
    op: str | None = None
    size: int | None = None
    timed_out: bool = False
    is_idle: bool = False  # It had completed `sequence`, and had nothing pending.
    stack: tuple[Frame, ...] = ()  # Of its call, innermost first.


def sightings(job: JobLog) -> Iterator[Sighting]:
    """One for each rank whose watchdog spoke: its first timeout, if it had one."""
    log = job.log

    def first_of_each_rank(matches: Iterator[re.Match[str]]) -> dict[int, re.Match[str]]:
        found: dict[int, re.Match[str]] = {}
        for match in matches:
            rank = job.who.at(match.start()).rank
            if (rank := facts_of(match).get("member") if rank is None else rank) is not None:
                found.setdefault(rank, match)
        return found

    statuses = list(log.matches(_STATUS))
    told = first_of_each_rank(match for match in statuses if _TOLD_OF_A_TIMEOUT.search(match[0]))
    groups = first_of_each_rank(match for match in statuses if not _TOLD_OF_A_TIMEOUT.search(match[0]))
    timeouts = list(log.matches(_TIMEOUT))
    own = [match for match in timeouts if "with exception" not in log.line_before(match.start(), 40)]  # No rethrow.
    stacks = first_of_each_rank(log.matches(_STACK))
    bare = first_of_each_rank(log.matches(_BARE_REPORT))
    for rank, match in (bare | stacks | told | first_of_each_rank(iter(own or timeouts[:1]))).items():
        facts, frames = facts_of(match), _STACK_FRAME.findall(stacks[rank][0]) if rank in stacks else ()
        group = facts.get("group", groups[rank]["group"] if rank in groups else None)
        yield Sighting(
            rank,
            log.quote(match.start()),
            log.position(match.start()),
            log.clock_at(match.start()),
            facts.get("member"),
            None if group is None else str(group),
            facts.get("sequence", facts.get("enqueued", 0)),
            facts.get("op"),
            facts.get("size"),
            timed_out="op" in facts or (match is bare.get(rank) and " error" not in match[0]),
            is_idle="enqueued" in facts and facts["enqueued"] == facts["completed"],
            stack=tuple(Frame(file, int(line), function) for function, file, line in frames),
        )


def compare(seen: Sequence[Sighting], world_size: int | None) -> Candidate | None:
    seen = list({one.rank: one for one in sorted(seen, key=lambda one: one.timed_out)}.values())
    waiting = [one for one in seen if one.timed_out]
    # Sequence numbers count within a group, and mean nothing across two.
    if len({one.group for one in waiting} - {None}) > 1 or len({one.member for one in waiting}) < len(waiting):
        return None
    if any(one.op in _UNEVEN_OPS for one in waiting):
        return None
    if len({one.sequence for one in waiting}) > 1:
        return _diverged(waiting)
    found = waiting and (_mismatch(waiting) or _never_joined(waiting, seen))
    return found or _elsewhere([one for one in seen if one.stack]) or _silent(waiting, seen, world_size)


def _diverged(waiting: list[Sighting]) -> Candidate | None:
    sequences = [one.sequence for one in waiting]
    if max(sequences) - min(sequences) > max(2, max(sequences) // 100) or len({one.op for one in waiting}) == 1:
        return None
    summary = "Ranks timed out in different collectives, at different counts: some made calls that others did not."
    return compared(DIVERGED, summary, [], waiting, op=waiting[0].op, sequence=waiting[0].sequence)


def _mismatch(waiting: list[Sighting]) -> Candidate | None:
    has_sizes = all(one.size is not None for one in waiting)

    def call(one: Sighting) -> str:
        return f"{one.op} of {one.size} elements" if has_sizes else str(one.op)

    if len(calls := list(dict.fromkeys(map(call, waiting)))) < 2:
        return None
    odd, others = split_by(waiting, call)
    summary = f"Ranks met in collective {waiting[0].sequence} with different calls: {' and '.join(calls[:3])}."
    return compared(MISMATCH, summary, odd, others, op=others[0].op, sequence=others[0].sequence)


def _never_joined(waiting: list[Sighting], seen: Sequence[Sighting]) -> Candidate | None:
    first = waiting[0]
    behind = [one for one in seen if one.is_idle and one.group == first.group and one.sequence < first.sequence]
    if not behind:
        return None
    who = numbered("Rank", (one.rank for one in behind))
    summary = f"{who} never joined collective {first.sequence} ({first.op}), in which the others timed out."
    return compared(NEVER_JOINED, summary, behind, waiting, op=first.op, sequence=first.sequence)


def _elsewhere(stacked: list[Sighting]) -> Candidate | None:
    def site(one: Sighting) -> tuple[int, ...]:
        return tuple(frame.line for frame in reversed(one.stack) if not frame.in_torch)

    odd, others = split_by(stacked, site) if stacked else ([], [])
    if not odd:
        return None
    theirs, usual = (users_frame(one.stack) or one.stack[0] for one in (odd[0], others[0]))
    summary = (
        f"{numbered('Rank', (one.rank for one in odd))} timed out in a call at {theirs}, and the others at {usual}."
    )
    return compared(
        ELSEWHERE, summary, odd, others, op=others[0].op or others[0].stack[0].function, location=str(usual)
    )


def _silent(waiting: list[Sighting], seen: Sequence[Sighting], world_size: int | None) -> Candidate | None:
    """Of two ranks, the other's lines may just have been left out."""
    spoke = {one.rank for one in seen}
    size = world_size or (max(spoke) + 1 if len(spoke) >= WORLD_THAT_SHOWS_ITSELF - 1 else 0)
    if (
        len(waiting) < 2
        or len(spoke) != size - 1
        or max(spoke) >= size
        or any(one.member != one.rank for one in waiting)
    ):
        return None
    (silent,), first = set(range(size)) - spoke, waiting[0]
    where = f"collective {first.sequence} ({first.op})" if first.op else "a collective"
    summary = f"Of {size} ranks, all but rank {silent} timed out in {where}."
    found = compared(SILENT, summary, [], waiting, op=first.op, sequence=first.sequence or None)
    found.finding.ranks = [silent]
    return found
