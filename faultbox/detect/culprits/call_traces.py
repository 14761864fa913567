"""Compare the calls that NCCL lists for each process under NCCL_DEBUG=INFO and NCCL_DEBUG_SUBSYS=COLL."""

from collections.abc import Iterator
from typing import NamedTuple

from faultbox.detect.events.facts import facts_of
from faultbox.detect.job import Failure, JobLaunch, ProcessRecord, conclude
from faultbox.detect.job.conclusions import split_by
from faultbox.detect.job.failures import MAX_QUOTES
from faultbox.detect.rules.pattern import Pattern
from faultbox.detect.timelines.job_log import JobLog
from faultbox.detect.timelines.writers import Writer
from faultbox.model.findings import Quote
from faultbox.plumbing.grouping import grouped

WORDS = frozenset({": opcount"})

_CALL = Pattern(
    r"NCCL INFO (?P<op>AllReduce|AllGather|ReduceScatter|Broadcast|Reduce): opCount (?P<number>[0-9a-f]{1,15}) [^\n]*? "
    r"count (?P<count>\d{1,18}) datatype (?P<dtype>\d{1,3}) [^\n]*?comm (?P<comm>\w+) \[nranks=(?P<size>\d{1,7})\]"
)


class TracedCall(NamedTuple):
    rank: int | None
    quote: Quote
    process: tuple[str, int]  # Its host and pid.
    device: int
    communicator: str
    size: int
    number: int
    made: tuple[str, int, int]  # Its op, count and data type.


def last_calls(job: JobLog) -> Iterator[tuple[int, TracedCall]]:
    """Those since the job last did any work, by offset. Had they not matched before, it would have done none."""
    for match in job.log.matches(_CALL):
        at, facts = match.start(), facts_of(match)
        if not job.course.lives_after(job.log.position(at)) and "pid" in (clues := job.who.clues_at(at)):
            rank, process, device = job.who.at(at).rank, (clues.get("host", ""), clues["pid"]), clues.get("device", 0)
            number, made = int(match["number"], 16), (facts["op"], facts["count"], facts["dtype"])
            yield at, TracedCall(rank, job.log.quote(at), process, device, match["comm"], facts["size"], number, made)


def compare(job: JobLaunch) -> Failure | None:
    """Communicators have no common name, so only one that takes in every process can be followed."""
    calls = [call for process in job.processes for call in process.traced]
    size = max((call.size for call in calls), default=0)
    calls = [call for call in calls if call.size == size]
    processes = {call.process for call in calls}
    if not 2 <= len(processes) <= size or len({(call.process, call.communicator) for call in calls}) > len(processes):
        return None
    if len({host for host, _ in processes}) == 1 and {call.device for call in calls} == set(range(size)):
        calls = [call._replace(rank=call.device) if call.rank is None else call for call in calls]
    by_number = grouped((call.number, call) for call in calls)
    if any(len({call.process for call in met}) < len(met) for met in by_number.values()):
        return None  # Within one node, and in a batch, NCCL does not count calls.
    for number, met in sorted(by_number.items()):
        if len({call.made for call in met}) > 1:
            made = list(dict.fromkeys(f"{op} of {count} elements" for op, count, _ in (call.made for call in met)))
            summary = f"Ranks met in NCCL's call {number} with different calls: {' and '.join(made[:3])}."
            return _compared("nccl-trace-mismatch", summary, *split_by(met, lambda call: call.made), number)
    return _behind(calls, size) if any(one.sighting for one in job.processes) and len(processes) == size else None


def _behind(calls: list[TracedCall], size: int) -> Failure | None:
    last = {call.process: call for call in sorted(calls, key=lambda call: call.number)}
    slow, *others = sorted(last.values(), key=lambda call: call.number)
    if slow.number == others[0].number:
        return None
    summary = f"Of {size} ranks, the one with pid {slow.process[1]} made no call after NCCL's number {slow.number}."
    return _compared("nccl-trace-behind", summary, [slow], others, slow.number + 1)


def _compared(rule: str, summary: str, odd: list[TracedCall], rest: list[TracedCall], sequence: int) -> Failure:
    culprits, waiting = ([ProcessRecord(Writer(one.rank, host=one.process[0])) for one in side] for side in (odd, rest))
    quotes = [one.quote for one in (*odd[:2], *rest[:MAX_QUOTES])]
    return conclude(rule, "medium", summary, quotes, culprits, waiting, op=rest[0].made[0], sequence=sequence)
