"""One attempt of one job, as its evidence shows it: each rank's process, calls and stack."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from faultbox.detect.ras.report import RasReport
from faultbox.detect.rules.coded import CodedRule
from faultbox.detect.state.dumps import Call, Group
from faultbox.detect.state.stacks import LastTraceback, Stack
from faultbox.model.evidence import Node, Rank
from faultbox.model.findings import Confidence, Finding, Quote
from faultbox.model.signals import ASKED_TO_STOP

_QUOTED = 4


@dataclass(eq=False)
class Machine:
    """A node's record, and the file that it came from."""

    node: Node
    file: str
    lines: list[str]
    ras: RasReport | None = None  # As NCCL answered on this node.

    def __str__(self) -> str:
        return self.node.host

    def quote(self, text: str, *landmarks: str) -> Quote:
        """Cites the line that is reached by finding each landmark in turn."""
        at = 0
        for landmark in landmarks:
            at = next((index for index in range(at, len(self.lines)) if landmark in self.lines[index]), at)
        return Quote(self.file, at + 1 if self.lines else 0, text)


@dataclass(eq=False)
class Member:
    """One rank. Any part of its evidence may be absent."""

    rank: int
    machine: Machine | None = None
    process: Rank | None = None
    calls: list[Call] = field(default_factory=list)
    dumps: dict[str, str] = field(default_factory=dict)  # File names by backend, and "" for a dump with no calls.
    dump_unreadable: bool = False
    stack: Stack | None = None
    traceback: LastTraceback | None = None  # The last in its log, if it may have raised.
    overrun: Quote | None = None  # Gloo's message, if it aborted this rank for receiving too much.

    @cached_property
    def collectives(self) -> dict[Group, dict[int, Call]]:
        """By group and sequence number."""
        groups: dict[Group, dict[int, Call]] = defaultdict(dict)
        for call in self.calls:
            if call.signature.peer is None:
                groups[call.signature.group].setdefault(call.sequence, call)
        return dict(groups)

    @cached_property
    def reached(self) -> dict[Group, int]:
        return {group: max(calls) for group, calls in self.collectives.items()}

    @cached_property
    def pending(self) -> list[Call]:
        return [call for call in self.calls if call.pending]

    @property
    def exit_code(self) -> int | None:
        return self.process.exit_code if self.process else None

    @property
    def ended_at(self) -> float | None:
        return self.process.ended_at if self.process else None

    @property
    def alive(self) -> bool:
        return self.process is not None and self.process.state != "exited"

    @property
    def stopped(self) -> bool:
        return self.process is not None and self.process.state == "stopped"

    @property
    def finished(self) -> bool:
        """Whether it reached the end of its program."""
        if self.exit_code == 0 or self.stack is None or self.raised:
            return self.exit_code == 0
        # One that was in a call as the evidence closed may have raised a moment later, too late for its log.
        return not self.pending if self.stack.past_script else self.stack.leaving

    @property
    def may_have_raised(self) -> bool:
        """Exiting takes torch a while, so the launcher's SIGTERM often hides the code of a rank that had failed."""
        if self.exit_code == 0 or self._exited_with_error:
            return self._exited_with_error
        return self.stack is None or self.stack.past_script

    @property
    def raised(self) -> bool:
        if self.stack and self.stack.reporting_error:
            return True
        last = self.traceback
        return self._exited_with_error or (last is not None and (last.uncaught or last.lost_contact))

    @property
    def failed_wait(self) -> Stack | None:
        """Its traceback, if it raised because a peer did not answer."""
        return self.traceback.stack if self.traceback and self.traceback.lost_contact else None

    @property
    def _exited_with_error(self) -> bool:
        return (self.exit_code or 0) > 0 and self.exit_code not in ASKED_TO_STOP

    @property
    def blocked_at(self) -> Stack | None:
        """The stack that shows it waiting for other ranks, if one does."""
        if self.stack and (self.stack.communicating or (not self.calls and self.stack.sounds_like_waiting)):
            return self.failed_wait or self.stack
        return self.failed_wait

    @property
    def blocked_transfer(self) -> str | None:
        return self.blocked_at.transfer if self.blocked_at else None

    @property
    def stuck_call(self) -> Call | None:
        """The recorded call that holds it up, if it is held up in one."""
        if self.pending:
            return self.pending[0]
        return self.calls[-1] if self.calls and not self.blocked_transfer else None

    def quote_call(self, call: Call, verb: str) -> Quote:
        return Quote(self.dumps[call.signature.group.backend], 0, f"rank {self.rank} {verb} {call}")

    def quote_process(self, text: str) -> list[Quote]:
        if not self.machine or not self.process:
            return []
        return [self.machine.quote(f"rank {self.rank} {text}", '"ranks"', f'"pid": {self.process.pid},')]


@dataclass(eq=False)
class Attempt:
    machines: Sequence[Machine]
    members: dict[int, Member] = field(default_factory=dict)
    listed_groups: dict[str, tuple[int, ...]] = field(default_factory=dict)  # The members that dumps list, by name.
    ras_reports: Sequence[RasReport] = ()

    @cached_property
    def by_pid(self) -> dict[int, list[Member]]:
        """Each node numbers its own processes."""
        members = defaultdict(list)
        for member in self.members.values():
            if member.process:
                members[member.process.pid].append(member)
        return dict(members)

    @cached_property
    def groups(self) -> dict[Group, list[Member]]:
        """Each group's members. Those of a Gloo subgroup are known only once they have made a call in it."""
        callers: dict[Group, list[int]] = defaultdict(list)
        for member in self.members.values():
            for group in {call.signature.group for call in member.calls}:
                callers[group].append(member.rank)
        groups = {}
        for group, ranks in sorted(callers.items()):
            listed = self.listed_groups.get(group.name) or (self.members if group.is_world else ())
            groups[group] = [self.members[rank] for rank in dict.fromkeys([*listed, *ranks])]
        return groups

    def knows_members(self, group: Group) -> bool:
        return group.is_world or group.name in self.listed_groups

    @cached_property
    def ended_well(self) -> bool:
        codes = [member.exit_code for member in self.members.values() if member.process]
        launchers = [machine.node.launcher for machine in self.machines]
        if launchers and all(launcher and launcher.exit_code == 0 for launcher in launchers):
            return not any(codes)
        return bool(codes) and all(code == 0 for code in codes) and all(launchers)

    @cached_property
    def idle_seconds(self) -> float:
        return max((machine.node.idle_seconds for machine in self.machines), default=0)

    @cached_property
    def in_trouble(self) -> bool:
        """Whether it failed or hung. Dumps that come alone are taken to have been written for a reason."""
        if not self.machines:
            return True
        launchers = [machine.node.launcher for machine in self.machines]
        failed = any(member.exit_code or member.stopped for member in self.members.values())
        failed = failed or any(launcher is None or launcher.exit_code for launcher in launchers)
        return not self.ended_well and (failed or self.idle_seconds > 0)

    def communicated(self, backend: str | None = None) -> bool:
        """Whether the ranks ever reached each other. Gloo connects every pair before it takes a call."""
        return any(
            call.signature.group.backend == "gloo" or not call.pending
            for member in self.members.values()
            for call in member.calls
            if backend in (None, call.signature.group.backend)
        )


def finding(
    rule: CodedRule,
    confidence: Confidence,
    summary: str,
    *,
    culprits: Collection[Member] = (),
    machines: Iterable[Machine] = (),
    waiting: Iterable[Member] = (),
    evidence: Iterable[Quote] = (),
    **facts: Any,
) -> Finding:
    """A finding that blames these ranks and the nodes that they ran on, or these nodes alone."""
    nodes = [machine.node for machine in (*machines, *(member.machine for member in culprits)) if machine]
    ranks = {member.rank for member in culprits}
    return Finding(
        kind=rule.kind,
        rule=rule.id,
        confidence=confidence,
        ranks=sorted(ranks),
        nodes=sorted({node.node for node in nodes if node.node is not None}),
        hosts=sorted({node.host for node in nodes}),
        waiting_ranks=sorted({member.rank for member in waiting} - ranks),
        facts={name: value for name, value in facts.items() if value is not None},
        evidence=list(dict.fromkeys(evidence))[: 2 * _QUOTED],
        summary=summary[:1].upper() + summary[1:] if summary.startswith("rank") else summary,
        advice=rule.advice,
    )


def few(members: Iterable[Member]) -> list[Member]:
    """As many ranks as are worth quoting."""
    return sorted(members, key=lambda member: member.rank)[:_QUOTED]
