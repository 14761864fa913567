"""Who waits for whom. Most ranks in a hang wait for one that is itself waiting; the cause is at the chain's end."""

import math
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from faultbox.detect.job import JobLaunch, Member
from faultbox.detect.job.calls import Call, Group
from faultbox.model.findings import Quote
from faultbox.model.signals import SIGABRT
from faultbox.plumbing.grouping import grouped


class Wait(NamedTuple):
    """A call that these ranks have made and those have not."""

    call: Call  # As the first of the waiters recorded it.
    waiters: list[Member]
    absent: list[Member]

    @property
    def quote(self) -> Quote:
        return self.waiters[0].quote_call(self.call, "waited in")


class Waits:
    def __init__(self, job: JobLaunch, out_of_step: Mapping[Group, int]) -> None:
        """From the number at which a group is `out_of_step`, order means nothing: its ranks just count as waiting."""
        self.job, self.out_of_step = job, out_of_step
        self._open = {member: _open_calls(member) for member in job.members.values()}
        self.all = [
            wait
            for group, members in job.groups.items()
            for wait in (*self._collectives(group, members), *self._transfers(group, members))
            if group not in out_of_step or wait.absent[0].reached.get(group, 0) < out_of_step[group]
        ]
        # The calls that each rank has kept others waiting in, and those that it waits in.
        self.awaited = grouped((member, wait) for wait in self.all for member in wait.absent)
        self.waiting = grouped((member, wait) for wait in self.all for member in wait.waiters)

    def is_waiting(self, member: Member) -> bool:
        is_entangled = any(call.sequence >= self.out_of_step.get(call.group, math.inf) for call in self._open[member])
        if is_entangled or member.pending or member.blocked_at:
            return True
        if not member.dumps and member.sighting and member.sighting.timed_out:
            return True
        # A rank that left no dump may have been in the call, so its absence alone does not show that others wait.
        return any(other.dumps or not member.process for wait in self.waiting.get(member, ()) for other in wait.absent)

    def raised_by_itself(self, member: Member) -> bool:
        """Whether it ended with an error of its own, which only its log can explain."""
        if not member.raised or member.lost_contact:
            return False
        if member.pending and member.exit_code == -SIGABRT:
            return False  # The watchdog aborted its call, and it then tripped over what that left behind.
        if member.stack and member.stack.reporting_error and not member.raised_at:
            return not self.is_waiting(member) and member not in self.awaited  # Ended before it could say.
        return bool(member.process and member.process.log) or not self.is_waiting(member)

    @cached_property
    def held_up(self) -> list[Member]:
        """The ranks that wait, for a culprit or for each other."""
        return [member for member in self.job.members.values() if member in self.waiting or self.is_waiting(member)]

    def _collectives(self, group: Group, members: list[Member]) -> list[Wait]:
        opened = ((member, call.signature) for member in members for call in self._open[member])
        inside = dict.fromkeys(member for member, call in opened if call.group == group and call.peer is None)
        behind = grouped((member.reached.get(group, 0), member) for member in members)
        waits = []
        for reached, absent in sorted(behind.items()):
            if waiters := [member for member in inside if member.reached[group] > reached]:
                calls = waiters[0].collectives[group]
                stuck = next((call for call in calls.values() if call.pending), calls[waiters[0].reached[group]])
                waits.append(Wait(calls.get(reached + 1, stuck) if reached else stuck, waiters, absent))
        return waits

    def _transfers(self, group: Group, members: list[Member]) -> list[Wait]:
        """Sends and receives that the other side has not posted. Their numbers differ by rank, so they are counted."""
        posted = [
            (member, call, members[call.signature.peer])
            for member in members
            for call in member.pending
            if call.group == group and call.signature.peer is not None and 0 <= call.signature.peer < len(members)
        ]
        counts = Counter((member, call.signature.op, peer) for member, call, peer in posted)
        waits = {}
        for member, call, peer in reversed(posted):
            op = call.signature.op
            if counts[member, op, peer] > counts[peer, counterpart(op), member]:
                waits[member, op, peer] = Wait(call, [member], [peer])
        return list(waits.values())


def counterpart(op: str) -> str:
    """The call that a peer must make to complete this one."""
    return {"send": "recv", "isend": "recv", "recv": "send", "irecv": "send"}.get(op, op)


def _open_calls(member: Member) -> list[Call]:
    """The calls that it may be stuck in. One that failed can look finished, but it is then the last."""
    return [] if member.exit_code == 0 else member.pending + member.calls[-1:]
