"""Judge a hang in which every rank waits, in different groups: a deadlock, unless one rank plainly skipped a call."""

from collections import deque

from faultbox.detect.job.conclusions import conclude, few, named
from faultbox.detect.job.failures import Failure
from faultbox.detect.job.launch import JobLaunch
from faultbox.detect.job.processes import Member
from faultbox.detect.rules.coded import CodedRule
from faultbox.detect.state.divergence import WENT_ON
from faultbox.detect.state.dumps import Call, Signature
from faultbox.detect.state.history import History
from faultbox.detect.state.waits import Wait, Waits, counterpart

DEADLOCK = CodedRule(
    "dump-wait-cycle",
    "deadlock",
    "Ranks that share several groups must use them in the same order, and each send needs its receive posted before "
    "either side blocks on something else.",
)

Edges = dict[Member, list[Wait]]


def cycles(job: JobLaunch, waits: Waits) -> list[Failure]:
    edges = {member: list(own) for member, own in waits.waiting.items()}
    guessed = _guessed_waits(job, waits)
    for wait in guessed + _crossed_orders(job):
        for member in wait.waiters:
            edges.setdefault(member, []).append(wait)
    skips, cycle = _skips(job, waits, edges), _shortest_cycle(edges)
    in_cycle = {member.rank for _, wait in cycle for member in wait.waiters}
    # One wrong order is likelier than several skips of different calls that happen to close a ring.
    if not cycle or (skips and (len(skips) == 1 or not all(in_cycle.intersection(skip.ranks) for skip in skips))):
        return skips
    certain = not any(wait is one for _, wait in cycle for one in guessed)
    culprits = [job.members[rank] for skip in skips for rank in skip.ranks] or _out_of_order(cycle)
    return [_deadlock(waits, cycle, culprits, certain)]


def _guessed_waits(job: JobLaunch, waits: Waits) -> list[Wait]:
    """A rank stuck in a Gloo subgroup with all its known members present waits for one that has never called in it."""
    if any(member.blocked_transfer for member in job.members.values()):
        return []  # Those are the likelier ones to be waited for.
    guessed = []
    for group, members in job.groups.items():
        if job.knows_members(group) or any(member in waits.waiting for member in members):
            continue
        calls = [member.stuck_call for member in members]
        stuck = all(call and call.signature.group == group and call.sequence == 1 for call in calls)
        if stuck and calls[0] and (len(members) == 1 or all(map(waits.is_waiting, members))):
            guessed.append(Wait(calls[0], members, [other for other in job.members.values() if other not in members]))
    return guessed


def _crossed_orders(job: JobLaunch) -> list[Wait]:
    """NCCL queues calls without blocking, so all ranks may have made both calls, yet each be stuck on its first."""
    heads: dict[tuple[object, int], list[Member]] = {}
    for member in job.members.values():
        if member.pending and member.pending[0].signature.peer is None:
            heads.setdefault((member.pending[0].signature.group, member.pending[0].sequence), []).append(member)
    waits = []
    for waiters in heads.values():
        call = waiters[0].pending[0]
        group = call.signature.group
        queued_behind = [
            member
            for member in job.groups[group]
            if (own := member.collectives.get(group, {}).get(call.sequence)) and own.pending
            if member.pending[0].signature.group != group
        ]
        if queued_behind:
            waits.append(Wait(call, waiters, queued_behind))
    return waits


def _skips(job: JobLaunch, waits: Waits, edges: Edges) -> list[Failure]:
    found = []
    blamed: set[Member] = set()
    for wait in {id(wait): wait for own in edges.values() for wait in own}.values():
        culprits = [member for member in wait.absent if member not in blamed and _went_past(job, member, wait)]
        if culprits:
            blamed.update(culprits)
            found.append(_skip(waits, culprits, wait))
    return found


def _went_past(job: JobLaunch, member: Member, wait: Wait) -> bool:
    due, made = wait.call.signature, member.stuck_call
    if not made:
        return False
    if due.peer is None and member.reached.get(due.group, 0) >= wait.call.sequence:
        # NCCL does not block, so it may have queued a whole step more, and then the next step's call in its place.
        own = member.collectives[due.group].get(wait.call.sequence)
        routine = History.before(made, member.calls).made(made.signature)
        return own is not None and routine and History.before(own, member.calls).lapped(own.signature)
    if due.peer is not None:
        return _missed_a_transfer(job, member, made, wait)
    if made.signature.group == due.group or _could_be_swapped(job, due, made.signature):
        return False
    if due.group in member.collectives:
        history = History(member.calls)
        return History(member.calls[:-1]).made(made.signature) and history.overdue_in(due.group)
    # In the first step there is no history, but ranks that got to the same place show what lay on the way.
    companions = [
        other
        for other in job.groups[made.signature.group]
        if other is not member and (call := other.stuck_call) and call.signature == made.signature
    ]
    if due.group.is_world and due.site:
        return History(member.calls[:-1]).made(made.signature) and made.signature.site < due.site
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
    due = wait.call.signature
    op = counterpart(due.function)
    calls = [(member, call) for member in few(culprits) if (call := member.stuck_call)]
    made = calls[0][1].signature
    return conclude(
        WENT_ON,
        "high" if due.site and due.group in culprits[0].collectives else "medium",
        f"{named(culprits)} skipped the {op} of {due.group} that "
        f"{named(wait.waiters)} waited for, and went on to {made}.",
        basis="deduced",
        culprits=culprits,
        waiting=waits.held_up,
        evidence=[
            *(member.quote_call(call, "entered") for member, call in calls),
            wait.waiters[0].quote_call(wait.call, "waited in"),
        ],
        op=op,
        group=due.group.name,
        sequence=wait.call.sequence,
        instead=made.function,
    )


def _shortest_cycle(edges: Edges) -> list[tuple[Member, Wait]]:
    """Each rank of a cycle, with the call in which it waits for the next."""
    # Ranks that wait in the same calls are interchangeable, so a search from one of each kind finds every cycle.
    starts = {tuple(map(id, own)): member for member, own in reversed(edges.items())}
    found = [cycle for start in starts.values() if (cycle := _cycle_from(start, edges))]
    cycle = min(found, key=lambda cycle: (len(cycle), sorted(member.rank for member, _ in cycle)), default=[])
    lowest = min(range(len(cycle)), key=lambda index: cycle[index][0].rank, default=0)
    return cycle[lowest:] + cycle[:lowest]


def _cycle_from(start: Member, edges: Edges) -> list[tuple[Member, Wait]]:
    paths: deque[tuple[Member, list[tuple[Member, Wait]]]] = deque([(start, [])])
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


def _deadlock(waits: Waits, cycle: list[tuple[Member, Wait]], culprits: list[Member], certain: bool) -> Failure:
    ranks = [member.rank for member, _ in cycle]
    functions = {wait.call.signature.function for _, wait in cycle}
    links = [
        f"rank {member.rank} waits for rank {following} in {wait.call.signature.function} of "
        f"{wait.call.signature.group}"
        for (member, wait), following in zip(cycle, ranks[1:] + ranks[:1], strict=True)
    ]
    return conclude(
        DEADLOCK,
        "high" if certain else "medium",
        "; ".join(links[:6]) + ("; and so on round the cycle." if len(links) > 6 else "."),
        basis="deduced",
        culprits=culprits,
        waiting=waits.held_up,
        evidence=[wait.waiters[0].quote_call(wait.call, "waited in") for _, wait in cycle],
        cycle=ranks,
        op=functions.pop() if len(functions) == 1 else None,
        groups=[wait.call.signature.group.name for _, wait in cycle],
    )


def _out_of_order(cycle: list[tuple[Member, Wait]]) -> list[Member]:
    """The sides that broke with earlier steps, or of two the smaller. Otherwise all share the blame."""
    sides = [wait.waiters for _, wait in cycle]
    unusual = [
        wait.waiters
        for _, wait in cycle
        if not History.before(wait.call, wait.waiters[0].calls).predicts(wait.call.signature)
    ]
    if 0 < len(unusual) < len(sides):
        sides = unusual
    elif len(sides) == 2 and len(sides[0]) != len(sides[1]):
        sides = [min(sides, key=len)]
    return [member for side in sides for member in side]
