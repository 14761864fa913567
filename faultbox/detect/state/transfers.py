"""Judge ranks that are stuck in a Gloo send or receive. Dumps do not list those calls, so only stacks show them."""

from itertools import pairwise

from faultbox.detect.job.conclusions import conclude, few, named
from faultbox.detect.job.failures import Failure
from faultbox.detect.job.launch import JobLaunch
from faultbox.detect.job.processes import Member
from faultbox.detect.state.cycles import DEADLOCK
from faultbox.detect.state.divergence import WENT_ON
from faultbox.detect.state.dumps import Call, Group
from faultbox.detect.state.waits import Wait, Waits, counterpart
from faultbox.model.findings import Quote

_RECENT_STEPS = 8  # Earlier ones may be of another phase of the job.


def skipped_transfers(job: JobLaunch, waits: Waits) -> list[Failure]:
    """A rank that got to a collective with fewer sends and receives than usual left out the one that a peer needs."""
    blocked = _blocked(job)
    short = {member: call for member in job.members.values() if blocked and (call := _short_of_transfers(job, member))}
    if not short:
        return []
    op = counterpart(blocked[0].blocked_transfer or "")
    return [
        conclude(
            WENT_ON,
            "medium",
            f"{named(short)} skipped a {op} that {named(blocked)} waited for.",
            basis="deduced",
            culprits=short,
            waiting=waits.held_up,
            evidence=[
                *(one.quote_call(short[one], "made fewer sends and receives than usual before") for one in few(short)),
                *_quotes(blocked),
            ],
            op=op,
        )
    ]


def went_on_to_a_transfer(job: JobLaunch, waits: Waits) -> list[Failure]:
    """A rank whose send or receive lies beyond the collective that all its peers wait in has gone past that call."""
    blocked = _blocked(job)
    skipped = [wait for wait in waits.all if wait.absent == blocked and all(_beyond(one, wait) for one in blocked)]
    if not skipped:
        return []
    call, waiters, _ = skipped[0]
    return [
        conclude(
            WENT_ON,
            "medium",
            f"{named(blocked)} skipped the {call.signature.function} that "
            f"{named(waiters)} waited in, and went on to "
            f"{blocked[0].blocked_transfer}.",
            basis="deduced",
            culprits=blocked,
            waiting=waits.held_up,
            evidence=[*_quotes(blocked), waiters[0].quote_call(call, "waited in")],
            op=call.signature.function,
            group=call.signature.group.name,
            sequence=call.sequence,
            instead=blocked[0].blocked_transfer,
        )
    ]


def _beyond(member: Member, wait: Wait) -> bool:
    """Whether the awaited call lies between its last recorded one and its stack, going down and round the loop."""
    if not member.calls or not member.blocked_at:
        return False
    last, due, here = member.calls[-1].signature.site, wait.call.signature.site, member.blocked_at.site
    return bool(last and due) and (last <= due < here or here < last <= due)


def blocked_transfers(job: JobLaunch, waits: Waits) -> list[Failure]:
    """When every rank is seen to wait, those in a send or receive can only be waiting for one of the others."""
    blocked = _blocked(job)
    if not blocked or not all(map(waits.is_waiting, job.members.values())):
        return []
    cycle = (
        blocked if len(blocked) > 1 else blocked + [wait.waiters[0] for wait in waits.awaited.get(blocked[0], ())][:1]
    )
    if len(cycle) < 2:
        return []
    places = [f"rank {member.rank} in {member.blocked_transfer or 'a collective'}" for member in few(cycle)]
    return [
        conclude(
            DEADLOCK,
            "medium",
            f"Every rank waits for another: {', '.join(places)}. Gloo does not record whom a send or receive is for.",
            basis="inferred",
            culprits=cycle,
            waiting=waits.held_up,
            evidence=_quotes(cycle),
            cycle=[member.rank for member in cycle],
        )
    ]


def _blocked(job: JobLaunch) -> list[Member]:
    return [member for member in job.members.values() if member.blocked_transfer and not member.pending]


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
