"""Compare what each rank's NCCL watchdog printed. One timeout names a victim, but several can name the culprit."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from faultbox.detect.events.facts import facts_of
from faultbox.detect.fates import Fates
from faultbox.detect.frames import Frame, users_frame
from faultbox.detect.job.conclusions import conclude, first_complaint, split_by
from faultbox.detect.job.failures import MAX_QUOTES, Basis, Failure
from faultbox.detect.job.launch import JobLaunch
from faultbox.detect.rules.coded import CodedRule
from faultbox.detect.rules.pattern import Pattern
from faultbox.detect.state.stacks import distributed_function
from faultbox.detect.timelines.course import counter_in
from faultbox.detect.timelines.job_log import JobLog
from faultbox.model.findings import Quote
from faultbox.plumbing.text import numbered

KEYWORDS = frozenset(
    {"last enqueued", "stack trace of the failed collective", "[tc][rank=", "following async exception"}
)
WORLD_THAT_SHOWS_ITSELF = 16  # So many ranks in a row, but for one, are a whole job.
_FEW_CALLS, _DRIFT = 2, 0.01  # Counts that lie further apart than both are those of different groups.
_RETHROW_REACH = 40  # Characters, from the words with which a watchdog repeats a timeout.

OTHER_CALLS = (
    "Look for a branch, an early exit or uneven data that makes ranks call different collectives. "
    "Run again with TORCH_FR_BUFFER_SIZE=2000 and diagnose the dumps, which show each rank's calls."
)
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
# A rank that is still in the call when its peers give up says so as it loses them.
_BROKEN_OFF = Pattern(
    r"\[(?:PG GUID (?P<group>\w+)\S* )?Rank (?P<member>\d{1,9})\] Collective WorkNCCL\(SeqNum=(?P<sequence>\d{1,18}), "
    r"OpType=(?P<op>\w+)(?:, NumelIn=(?P<size>\d{1,18}),)?[^\n]{0,100}raised the following async exception"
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
    member: int | None = None  # Its number within the group.
    group: str | None = None
    sequence: int = 0
    op: str | None = None
    size: int | None = None
    timed_out: bool = False
    is_idle: bool = False  # It had completed `sequence`, and had nothing pending.
    stack: tuple[Frame, ...] = ()  # Of its call, innermost first.


def sightings(job: JobLog, fates: Fates) -> Iterator[Sighting]:
    """One for each rank whose watchdog spoke, if its launch then did no more work. Its first timeout says most."""
    by_launch: dict[int, dict[Pattern, list[re.Match[str]]]] = defaultdict(lambda: defaultdict(list))
    for pattern in (_STATUS, _TIMEOUT, _BROKEN_OFF, _STACK, _BARE_REPORT):
        for match in job.log.matches(pattern):
            if fates.is_unresolved(position := job.log.position(match.start())):
                by_launch[fates.launch_at(position)][pattern].append(match)
    for matches in by_launch.values():
        yield from _sightings_among(matches, job)


def _sightings_among(found: dict[Pattern, list[re.Match[str]]], job: JobLog) -> Iterator[Sighting]:
    log = job.log

    def first_of_each_rank(matches: Iterable[re.Match[str]]) -> dict[int, re.Match[str]]:
        first: dict[int, re.Match[str]] = {}
        for match in matches:
            rank = job.who.at(match.start()).rank
            if (rank := facts_of(match).get("member") if rank is None else rank) is not None:
                first.setdefault(rank, match)
        return first

    statuses = found[_STATUS]
    told = first_of_each_rank(match for match in statuses if _TOLD_OF_A_TIMEOUT.search(match[0]))
    groups = first_of_each_rank(match for match in statuses if not _TOLD_OF_A_TIMEOUT.search(match[0]))
    timeouts = found[_TIMEOUT]
    own = [
        match for match in timeouts if "with exception" not in log.line_before(match.start(), _RETHROW_REACH)
    ]  # No rethrow.
    stacks = first_of_each_rank(found[_STACK])
    bare = first_of_each_rank(found[_BARE_REPORT])
    timed_out = first_of_each_rank(own or timeouts[:1])
    for rank, match in (bare | stacks | told | first_of_each_rank(found[_BROKEN_OFF]) | timed_out).items():
        facts, frames = facts_of(match), _STACK_FRAME.findall(stacks[rank][0]) if rank in stacks else ()
        group = facts.get("group", groups[rank]["group"] if rank in groups else None)
        yield Sighting(
            rank,
            log.quote(match.start()),
            log.position(match.start()),
            facts.get("member"),
            None if group is None else str(group),
            facts.get("sequence", facts.get("enqueued", 0)),
            facts.get("op"),
            facts.get("size"),
            timed_out=rank in timed_out or (match is bare.get(rank) and " error" not in match[0]),
            is_idle="enqueued" in facts and facts["enqueued"] == facts["completed"],
            stack=tuple(Frame(file, int(line), function) for function, file, line in frames),
        )


def name_the_calls(job: JobLaunch) -> None:
    """NCCL runs a barrier as an all_reduce, so only the watchdog's stack says what the job called, and where."""
    for member in job.members.values():
        stack = member.sighting.stack if member.sighting else ()
        if not (place := users_frame(stack)):
            continue
        for finding in (one.finding for one in member.fatal if one.nature == "timed out"):
            finding.facts.setdefault("location", str(place))
            finding.summary += f" Rank {member.rank} had called {distributed_function(stack) or 'it'} at {place}."


def compare(job: JobLaunch) -> list[Failure]:
    seen = [member.sighting for _, member in sorted(job.members.items()) if member.sighting]
    waiting = [one for one in seen if one.timed_out]
    # Sequence numbers count within a group, and mean nothing across two.
    is_one_group = len({one.group for one in waiting} - {None}) < 2 and len({one.member for one in waiting}) == len(
        waiting
    )
    if not is_one_group or any(one.op in _UNEVEN_OPS for one in waiting):
        return []
    if len({one.sequence for one in waiting}) > 1:
        return list(filter(None, [_diverged(job, waiting)]))
    found = [rule(job, waiting, seen) for rule in (_mismatch, _never_joined, _went_on, _silent) if waiting]
    return list(filter(None, [*found, _elsewhere(job, [one for one in seen if one.stack] or _past_a_barrier(job))]))


def _diverged(job: JobLaunch, waiting: list[Sighting]) -> Failure | None:
    sequences = [one.sequence for one in waiting]
    if (
        max(sequences) - min(sequences) > max(_FEW_CALLS, max(sequences) * _DRIFT)
        or len({one.op for one in waiting}) == 1
    ):
        return None
    summary = "Ranks timed out in different collectives, at different counts: some made calls that others did not."
    return _compared(job, DIVERGED, summary, [], waiting, op=waiting[0].op, sequence=waiting[0].sequence)


def _mismatch(job: JobLaunch, timed_out: list[Sighting], seen: Sequence[Sighting]) -> Failure | None:
    first = timed_out[0]
    waiting = timed_out + [
        one
        for one in seen
        if one.op and not one.timed_out and (one.group, one.sequence) == (first.group, first.sequence)
    ]
    has_sizes = all(one.size is not None for one in waiting)

    def call(one: Sighting) -> str:
        return f"{one.op} of {one.size} elements" if has_sizes else str(one.op)

    if len(calls := list(dict.fromkeys(map(call, waiting)))) < 2:
        return None
    odd, others = split_by(waiting, call)
    summary = f"Ranks met in collective {waiting[0].sequence} with different calls: {' and '.join(calls[:3])}."
    return _compared(job, MISMATCH, summary, odd, others, op=others[0].op, sequence=others[0].sequence)


def _never_joined(job: JobLaunch, waiting: list[Sighting], seen: Sequence[Sighting]) -> Failure | None:
    first = waiting[0]
    behind = [one for one in seen if one.is_idle and one.group == first.group and one.sequence < first.sequence]
    if not behind:
        return None
    who = numbered("Rank", (one.rank for one in behind))
    summary = f"{who} never joined collective {first.sequence} ({first.op}), in which the others timed out."
    return _compared(job, NEVER_JOINED, summary, behind, waiting, op=first.op, sequence=first.sequence)


def _went_on(job: JobLaunch, waiting: list[Sighting], seen: Sequence[Sighting]) -> Failure | None:
    """A barrier holds up its caller. So a rank that has enqueued later calls made another in its place."""
    first = waiting[0]
    ahead = [
        one
        for one in seen
        if not (one.op or one.is_idle) and one.group == first.group and one.sequence > first.sequence
    ]
    if (
        not ahead
        or len(ahead) >= len(waiting)
        or not all(one.stack and one.stack[0].function == "barrier" for one in waiting)
    ):
        return None
    who = numbered("Rank", (one.rank for one in ahead))
    summary = f"{who} went on to later calls, without the barrier in which the others timed out."
    return _compared(job, NEVER_JOINED, summary, ahead, waiting, op="barrier", sequence=first.sequence)


def _past_a_barrier(job: JobLaunch) -> list[Sighting]:
    """Gloo has no watchdog. But where all others gave up in a barrier, a rank that is a step further went past it."""
    stacks = {member.rank: stack for member in job.members.values() if (stack := member.failed_wait)}
    steps = {rank: (counter_in(job.members[rank].progress) or (0, 0))[0] for rank in stacks}
    outside = [rank for rank, stack in stacks.items() if distributed_function(stack.frames) != "barrier"]
    if len(outside) != 1 or len(stacks) < len(job.members) or not any(one.nature == "timed out" for one in job.fatal):
        return []
    if not all(0 < step < steps[outside[0]] for rank, step in steps.items() if rank != outside[0]):
        return []
    return [
        Sighting(rank, stack.quote, 0, op=distributed_function(stack.frames), stack=tuple(stack.frames))
        for rank, stack in sorted(stacks.items())
    ]


def _elsewhere(job: JobLaunch, stacked: list[Sighting]) -> Failure | None:
    def site(one: Sighting) -> tuple[int, ...]:
        return tuple(frame.line for frame in reversed(one.stack) if not frame.in_torch)

    odd, others = split_by(stacked, site) if stacked else ([], [])
    if not odd:
        return None
    theirs, usual = (users_frame(one.stack) or one.stack[0] for one in (odd[0], others[0]))
    summary = (
        f"{numbered('Rank', (one.rank for one in odd))} timed out in a call at {theirs}, and the others at {usual}."
    )
    return _compared(
        job, ELSEWHERE, summary, odd, others, op=others[0].op or others[0].stack[0].function, location=str(usual)
    )


def _silent(job: JobLaunch, waiting: list[Sighting], seen: Sequence[Sighting]) -> Failure | None:
    """Of two ranks, the other's lines may just have been left out."""
    spoke = {one.rank for one in seen}
    if len(waiting) < 2 or any(one.member != one.rank for one in waiting):
        return None
    size = job.world_size or max(
        len(job.members), job.least_size, (max(spoke) + 1) * (len(spoke) >= WORLD_THAT_SHOWS_ITSELF - 1)
    )
    if len(spoke) != size - 1 or max(spoke) >= size:
        return None
    (rank,), first = set(range(size)) - spoke, waiting[0]
    silent = job.member(rank)
    # One that aborted had a watchdog that spoke, in lines that are not here.
    if silent.pending or silent.blocked_at or any(one.nature != "cleaned up" for one in silent.fatal):
        return None
    where = f"collective {first.sequence} ({first.op})" if first.op else "a collective"
    summary = f"Of {size} ranks, all but rank {rank} timed out in {where}."
    return _compared(
        job, SILENT, summary, [Sighting(rank, Quote(), 0)], waiting, op=first.op, sequence=first.sequence or None
    )


def _compared(
    job: JobLaunch, rule: CodedRule, summary: str, odd: Sequence[Sighting], others: Sequence[Sighting], **facts: Any
) -> Failure:
    """A log may lack some ranks' lines, so this is never of high confidence."""
    culprits, waiting = ([job.members[one.rank] for one in side] for side in (odd, others))
    quotes = [one.quote for one in (*odd[:2], *others[:MAX_QUOTES]) if one.quote.text]
    basis: Basis = "reported" if rule in (SILENT, ELSEWHERE) else "inferred"  # The others compare the calls themselves.
    found = conclude(rule, "medium", summary, basis=basis, culprits=culprits, waiting=waiting, evidence=quotes, **facts)
    found.moment = first_complaint([*culprits, *waiting])
    return found
