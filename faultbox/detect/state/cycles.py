"""Judge a hang in which every rank waits, in different groups: a deadlock, unless one rank plainly skipped a call."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from faultbox.detect.job import Failure, JobLaunch, Member, conclude, few, named
from faultbox.detect.job.calls import Call, Signature
from faultbox.detect.state.history import History
from faultbox.detect.state.waits import Wait, Waits, counterpart
from faultbox.model.findings import Confidence
from faultbox.plumbing.grouping import grouped

Edges = dict[Member, list[Wait]]
Cycle = list[tuple[Member, Wait]]  # Each rank, with the call in which it waits for the next.


def cycles(job: JobLaunch, waits: Waits) -> list[Failure]:
    guessed = list(_guessed_waits(job, waits))
    edges = grouped((member, wait) for wait in (*waits.all, *guessed, *_crossed_orders(job)) for member in wait.waiters)
    skips, cycle = list(_skips(job, waits, edges)), _shortest_cycle(edges)
    in_cycle = {member.rank for _, wait in cycle for member in wait.waiters}
    # One wrong order is likelier than several skips of different calls that happen to close a ring.
    if not cycle or (skips and (len(skips) == 1 or not all(in_cycle.intersection(skip.ranks) for skip in skips))):
        return skips
    ring = [wait for _, wait in cycle]
    culprits = [job.members[rank] for skip in skips for rank in skip.ranks] or _out_of_order(ring)
    return [_deadlock(waits, cycle, culprits, "medium" if any(wait in guessed for wait in ring) else "high")]


def _guessed_waits(job: JobLaunch, waits: Waits) -> Iterator[Wait]:
    """A rank stuck in a Gloo subgroup with all its known members present waits for one that has never called in it."""
    if any(member.blocked_transfer for member in job.members.values()):
        return  # Those are the likelier ones to be waited for.
    for group, members in job.groups.items():
        if job.knows_members(group) or any(member in waits.waiting for member in members):
            continue
        calls = [member.stuck_call for member in members]
        stuck = all(call and call.group == group and call.sequence == 1 for call in calls)
        if stuck and calls[0] and (len(members) == 1 or all(map(waits.is_waiting, members))):
            yield Wait(calls[0], members, [other for other in job.members.values() if other not in members])


def _crossed_orders(job: JobLaunch) -> Iterator[Wait]:
    """NCCL queues calls without blocking, so all ranks may have made both calls, yet each be stuck on its first."""
    heads = [(member, call) for member in job.members.values() for call in member.pending[:1]]
    places = grouped(((call.group, call.sequence), member) for member, call in heads if call.signature.peer is None)
    for (group, sequence), waiters in places.items():
        queued = [one for one in job.groups[group] if (own := one.call_in(group, sequence)) and own.pending]
        if held_elsewhere := [member for member in queued if member.pending[0].group != group]:
            yield Wait(waiters[0].pending[0], waiters, held_elsewhere)


def _skips(job: JobLaunch, waits: Waits, edges: Edges) -> Iterator[Failure]:
    blamed: set[Member] = set()
    for wait in {id(wait): wait for own in edges.values() for wait in own}.values():
        if culprits := [member for member in wait.absent if member not in blamed and _went_past(job, member, wait)]:
            blamed.update(culprits)
            yield _skip(waits, culprits, wait)


def _went_past(job: JobLaunch, member: Member, wait: Wait) -> bool:
    due, made = wait.call.signature, member.stuck_call
    if not made:
        return False
    if due.peer is None and member.reached.get(due.group, 0) >= wait.call.sequence:
        # NCCL does not block, so it may have queued a whole step more, and then the next step's call in its place.
        own = member.call_in(due.group, wait.call.sequence)
        routine = History.before(made, member.calls).made(made.signature)
        return own is not None and routine and History.before(own, member.calls).lapped(own.signature)
    if due.peer is not None:
        return _missed_a_transfer(job, member, made, wait)
    if made.group == due.group or _could_be_swapped(job, due, made.signature):
        return False
    if due.group in member.collectives:
        history = History(member.calls)
        return History(member.calls[:-1]).made(made.signature) and history.overdue_in(due.group)
    if due.group.is_world and due.site:
        return History(member.calls[:-1]).made(made.signature) and made.signature.site < due.site
    # In the first step there is no history, but ranks that got to the same place show what lay on the way.
    places = {other: call.signature for other in job.groups[made.group] if (call := other.stuck_call)}
    companions = (other for other, place in places.items() if place == made.signature)
    return not _visited(member, due) and any(_visited(other, due) for other in companions)


def _could_be_swapped(job: JobLaunch, due: Signature, made: Signature) -> bool:
    """The same op from one line, or in two groups of the same ranks, is more likely put off than left out."""
    return made.op == due.op and (made.site == due.site or job.groups[made.group] == job.groups[due.group])


def _visited(member: Member, signature: Signature) -> bool:
    return bool(signature.site) and any(call.signature.site == signature.site for call in member.calls)


def _missed_a_transfer(job: JobLaunch, member: Member, stuck: Call, wait: Wait) -> bool:
    """Whether the send or receive that a peer waits for came, in earlier steps, before its stuck call."""
    due = wait.call.signature
    wanted = (due.group, counterpart(due.op), job.groups[due.group].index(wait.waiters[0]))
    history, made = History.before(stuck, member.calls), stuck.signature
    return any(
        history.short_of(own, made) or (history.predicts(own) > history.predicts(made) and history.followed(own, made))
        for own in set(history.signatures)
        if (own.group, own.op, own.peer) == wanted
    )


def _skip(waits: Waits, culprits: list[Member], wait: Wait) -> Failure:
    due, calls = wait.call.signature, [(member, call) for member in few(culprits) if (call := member.stuck_call)]
    op, made = counterpart(due.function), calls[0][1].signature
    confidence: Confidence = "high" if due.site and due.group in culprits[0].collectives else "medium"
    summary = f"{named(culprits)} skipped the {op} of {due.group} that {named(wait.waiters)} waited for"
    summary += f", and went on to {made}."
    evidence = [*(member.quote_call(call, "entered") for member, call in calls), wait.quote]
    facts = wait.call.facts | {"op": op, "instead": made.function}
    return conclude("dump-went-on", confidence, summary, evidence, culprits, waits.held_up, "deduced", **facts)


def _shortest_cycle(edges: Edges) -> Cycle:
    # Ranks that wait in the same calls are interchangeable, so a search from one of each kind finds every cycle.
    starts = {tuple(map(id, own)): member for member, own in reversed(edges.items())}
    found = [cycle for start in starts.values() if (cycle := _cycle_from(start, edges))]
    cycle = min(found, key=lambda cycle: (len(cycle), sorted(member.rank for member, _ in cycle)), default=[])
    lowest = min(range(len(cycle)), key=lambda index: cycle[index][0].rank, default=0)
    return cycle[lowest:] + cycle[:lowest]


def _cycle_from(start: Member, edges: Edges) -> Cycle:
    paths: deque[tuple[Member, Cycle]] = deque([(start, [])])
    followed: set[int] = set()
    while paths:
        member, path = paths.popleft()
        for wait in edges.get(member, ()):
            if id(wait) not in followed:
                followed.add(id(wait))
                longer = [*path, (member, wait)]
                if start in wait.absent:
                    return longer
                paths.extend((other, longer) for other in wait.absent)
    return []


def _deadlock(waits: Waits, cycle: Cycle, culprits: list[Member], confidence: Confidence) -> Failure:
    ranks, calls = [member.rank for member, _ in cycle], [wait.call.signature for _, wait in cycle]
    ring = zip(ranks, ranks[1:] + ranks[:1], calls, strict=True)
    links = [f"rank {rank} waits for rank {other} in {call.function} of {call.group}" for rank, other, call in ring]
    summary = "; ".join(links[:6]) + ("; and so on round the cycle." if len(links) > 6 else ".")
    op = calls[0].function if len({call.function for call in calls}) == 1 else None
    facts: dict[str, Any] = {"cycle": ranks, "op": op, "groups": [call.group.name for call in calls]}
    evidence = [wait.quote for _, wait in cycle]
    return conclude("dump-wait-cycle", confidence, summary, evidence, culprits, waits.held_up, **facts)


def _out_of_order(waits: list[Wait]) -> list[Member]:
    """The sides that broke with earlier steps, or of two the smaller. Otherwise all share the blame."""
    sides = [wait.waiters for wait in waits]
    unusual = [side for call, side, _ in waits if not History.before(call, side[0].calls).predicts(call.signature)]
    if 0 < len(unusual) < len(sides):
        sides = unusual
    elif len(sides) == 2 and len(sides[0]) != len(sides[1]):
        sides = [min(sides, key=len)]
    return [member for side in sides for member in side]
