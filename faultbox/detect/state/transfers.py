"""Judge ranks that are stuck in a Gloo send or receive. Dumps do not list those calls, so only stacks show them."""

from collections.abc import Iterator
from itertools import pairwise

from faultbox.detect.job import Failure, JobLaunch, Member, conclude, few, named
from faultbox.detect.job.calls import Call, Group
from faultbox.detect.stacks import site_of
from faultbox.detect.state.divergence import WENT_ON
from faultbox.detect.state.waits import Wait, Waits, counterpart
from faultbox.model.findings import Quote

_RECENT_STEPS = 8  # Earlier ones may be of another phase of the job.


def stuck_transfers(job: JobLaunch, waits: Waits) -> list[Failure]:
    blocked = [member for member in job.members.values() if member.blocked_transfer and not member.pending]
    return [one for rule in (_skipped_one, _went_on_to_one, _all_wait) if blocked for one in rule(job, waits, blocked)]


def _skipped_one(job: JobLaunch, waits: Waits, blocked: list[Member]) -> Iterator[Failure]:
    """A rank that got to a collective with fewer sends and receives than usual left out the one that a peer needs."""
    if short := {member: call for member in job.members.values() if (call := _short_of_transfers(job, member))}:
        op = counterpart(blocked[0].blocked_transfer or "")
        summary = f"{named(short)} skipped a {op} that {named(blocked)} waited for."
        quotes = [one.quote_call(short[one], "made fewer sends and receives than usual before") for one in few(short)]
        yield conclude(WENT_ON, "medium", summary, quotes + _quotes(blocked), short, waits.held_up, "deduced", op=op)


def _went_on_to_one(job: JobLaunch, waits: Waits, blocked: list[Member]) -> Iterator[Failure]:
    """A rank whose send or receive lies beyond the collective that all its peers wait in has gone past that call."""
    skipped = [wait for wait in waits.all if wait.absent == blocked and all(_beyond(one, wait) for one in blocked)]
    for wait in skipped[:1]:
        op, instead = wait.call.signature.function, blocked[0].blocked_transfer
        summary = f"{named(blocked)} skipped the {op} that {named(wait.waiters)} waited in, and went on to {instead}."
        quotes, facts = [*_quotes(blocked), wait.quote], wait.call.facts | {"instead": instead}
        yield conclude(WENT_ON, "medium", summary, quotes, blocked, waits.held_up, "deduced", **facts)


def _beyond(member: Member, wait: Wait) -> bool:
    """Whether the awaited call lies between its last recorded one and its stack, going down and round the loop."""
    if not member.calls or not member.blocked_at:
        return False
    last, due, here = member.calls[-1].signature.site, wait.call.signature.site, site_of(member.blocked_at.frames)
    return bool(last and due) and (last <= due < here or here < last <= due)


def _all_wait(job: JobLaunch, waits: Waits, blocked: list[Member]) -> Iterator[Failure]:
    """When every rank is seen to wait, those in a send or receive can only be waiting for one of the others."""
    ring = blocked if len(blocked) > 1 else blocked + [one.waiters[0] for one in waits.awaited.get(blocked[0], ())][:1]
    if len(ring) > 1 and all(map(waits.is_waiting, job.members.values())):
        places = ", ".join(f"{member} in {member.blocked_transfer or 'a collective'}" for member in few(ring))
        summary = f"Every rank waits for another: {places}. Gloo does not record whom a send or receive is for."
        quotes, ranks = _quotes(ring), [member.rank for member in ring]
        yield conclude("dump-wait-cycle", "medium", summary, quotes, ring, waits.held_up, "inferred", cycle=ranks)


def _quotes(members: list[Member]) -> list[Quote]:
    return [stack.quote for member in few(members) if (stack := member.blocked_at)]


def _short_of_transfers(job: JobLaunch, member: Member) -> Call | None:
    for group in member.collectives:
        *earlier, (last, count) = _transfer_counts(member, group)
        if not earlier and group.backend == "gloo":  # In the first step, the same line in other groups must serve.
            others = [other for other in job.members.values() if other is not member]
            earlier = [pair for other in others for own in other.collectives for pair in _transfer_counts(other, own)]
        usual = [number for call, number in earlier if call.signature.site == last.signature.site]
        if group.backend == "gloo" and usual and count < min(usual[-_RECENT_STEPS:]):
            return last
    return None


def _transfer_counts(member: Member, group: Group) -> list[tuple[Call, int]]:
    """Each of its collectives in the group, with the number of sends and receives since the one before."""
    calls = list(member.collectives[group].values())
    totals = [0, *(call.operation - call.sequence for call in calls)]
    return [(call, after - before) for call, (before, after) in zip(calls, pairwise(totals), strict=True)]
