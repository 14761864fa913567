"""A job as a grid: a lane for each rank, a column for each call, the faults between them, and who waits for whom."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from faultbox.bundle.records import Injection
from faultbox.detect.job.launch import JobLaunch
from faultbox.detect.job.processes import Member
from faultbox.model.evidence import Process
from faultbox.model.findings import Finding
from faultbox.model.signals import SIGNAL_NAMES
from faultbox.plumbing.text import numbered
from faultbox.report.html.columns import Column, align

MAX_COLUMNS = 20
MAX_ARROWS = 6
UNFOLDED_LANES = 64  # Beyond these, neighbours that did the same share a lane.
MAX_LANES = 160
LATE_SECONDS = 0.05

# By the start of an op's name. The first that fits counts.
_SHORT_NAMES = {
    "all_reduce": "AR",
    "all_gather": "AG",
    "all_to_all": "AA",
    "reduce_scatter": "RS",
    "broadcast": "BC",
    "barrier": "BA",
    "send": "TX",
    "recv": "RX",
}


class Cell(NamedTuple):
    op: str
    short_name: str
    tooltip: str
    label: str  # In full, for a call that deserves it.
    pending: bool


class Mark(NamedTuple):
    """A fault, drawn before the call in `column`."""

    name: str
    effect: str
    column: int
    ranks: Collection[int]
    nodes: Collection[int]


class Arrow(NamedTuple):
    waiters: frozenset[int]
    awaited: frozenset[int]


@dataclass
class TimelineLane:
    ranks: list[int]  # Empty for a node on which no rank started.
    node: int | None
    host: str
    cells: list[Cell | None]
    state: str
    role: str = ""  # "culprit" or "waiter".
    note: str = ""
    arrows: list[str] = field(default_factory=list)  # Each arrow's part in this lane, as CSS classes.

    @property
    def last_column(self) -> int:
        return max((index for index, cell in enumerate(self.cells) if cell), default=-1)

    def is_hit_by(self, mark: Mark) -> bool:
        return self.node in mark.nodes or any(rank in mark.ranks for rank in self.ranks)


class Timeline(NamedTuple):
    attempt: int | None  # None if the job had only one.
    lanes: list[TimelineLane]
    seconds: list[float]  # When each column's first call was made, counted from the first one shown.
    marks: list[Mark]
    legend: dict[str, str]
    has_earlier_calls: bool
    lanes_left_out: int

    @property
    def has_pending_calls(self) -> bool:
        return any(cell and cell.pending for lane in self.lanes for cell in lane.cells)


def timelines(
    attempts: Sequence[JobLaunch], findings: Sequence[Finding], injections: Sequence[Injection]
) -> list[Timeline]:
    """One for each attempt of a launch. A finding belongs to the last, unless it names another."""
    last = len(attempts) - 1
    ends = [max((member.ended_at or 0 for member in job.members.values()), default=0) for job in attempts[:last]]
    return [
        _timeline(
            job,
            number if last else None,
            [finding for finding in findings if _blames(finding) and finding.facts.get("attempt", last) == number],
            [one for one in injections if one.fired and sum(end < (one.at or 0) for end in ends) == number],
        )
        for number, job in enumerate(attempts)
        if job.members or job.machines
    ]


def _blames(finding: Finding) -> bool:
    return finding.role == "cause" or (finding.role == "warning" and bool(finding.ranks))


def _timeline(job: JobLaunch, attempt: int | None, findings: list[Finding], injections: list[Injection]) -> Timeline:
    every_column = align({rank: member.calls[-4 * MAX_COLUMNS :] for rank, member in job.members.items()})
    columns = every_column[-MAX_COLUMNS:]
    starts = [min(call.issued_at for call in column.calls.values()) for column in columns]
    arrows = [arrow for finding in findings for arrow in _arrows(finding)]
    lanes = [_lane(member, columns, findings, arrows) for member in job.members.values()]
    lanes += _lanes_of_empty_nodes(job, len(columns), findings)
    lanes.sort(key=lambda lane: lane.node or 0)
    marks = [_mark(injection, columns) for injection in injections]
    lanes = _folded(lanes, marks) if len(lanes) > UNFOLDED_LANES else lanes
    kept = set(map(id, sorted(lanes, key=lambda lane: lane.role != "culprit")[:MAX_LANES]))
    shown = [lane for lane in lanes if id(lane) in kept]
    for arrow in arrows[:MAX_ARROWS]:
        _draw(arrow, shown)
    legend = {cell.op: cell.short_name for lane in shown for cell in lane.cells if cell}
    seconds = [start - min(starts) for start in starts]
    return Timeline(attempt, shown, seconds, marks, legend, len(every_column) > len(columns), len(lanes) - len(shown))


def _arrows(finding: Finding) -> Iterator[Arrow]:
    cycle = finding.facts.get("cycle")
    if isinstance(cycle, list) and cycle and all(isinstance(rank, int) for rank in cycle):
        for rank, following in zip(cycle, cycle[1:] + cycle[:1], strict=True):
            yield Arrow(frozenset([rank]), frozenset([following]))
        outside = frozenset(finding.waiting_ranks) - set(cycle)
        yield from [Arrow(outside, frozenset(finding.ranks or cycle))] if outside else []
    elif finding.waiting_ranks:
        yield Arrow(frozenset(finding.waiting_ranks), frozenset(finding.ranks))


def _lane(member: Member, columns: list[Column], findings: list[Finding], arrows: list[Arrow]) -> TimelineLane:
    node = member.machine.node if member.machine else None
    index = node.node if node else None
    blamed = [one.kind for one in findings if (member.rank in one.ranks if one.ranks else index in one.nodes)]
    waits = [arrow.awaited for arrow in arrows if member.rank in arrow.waiters]
    awaited = frozenset[int]().union(*waits)
    notes = [*blamed, f"waits for {numbered('rank', awaited)}" if awaited else "waits" if waits and not blamed else ""]
    cells = [_cell(member, column, "straggler" in blamed, bool(waits)) for column in columns]
    role = "culprit" if blamed else "waiter" if waits else ""
    state = _state(member.process) + (", no dump" if columns and not member.dumps else "")
    note = ", ".join(filter(None, dict.fromkeys(notes)))
    return TimelineLane([member.rank], index, node.host if node else "", cells, state.lstrip(", "), role, note)


def _lanes_of_empty_nodes(job: JobLaunch, width: int, findings: list[Finding]) -> Iterator[TimelineLane]:
    occupied = {member.machine for member in job.members.values()}
    for node in (machine.node for machine in job.machines if machine not in occupied):
        blamed = ", ".join(dict.fromkeys(finding.kind for finding in findings if node.node in finding.nodes))
        state = f"launcher {_state(node.launcher)}" if node.launcher else "never started"
        yield TimelineLane([], node.node, node.host, [None] * width, state, "culprit" if blamed else "", blamed)


def _cell(member: Member, column: Column, straggles: bool, waits: bool) -> Cell | None:
    call = column.calls.get(member.rank)
    if call is None:
        return None
    op = call.signature.function
    short_name = next((short for start, short in _SHORT_NAMES.items() if op.startswith(start)), "OP")
    label = ""
    if column.is_disputed(call):
        label = str(call.signature)
    elif straggles:
        label = f"+{seconds:.2f} s" if (seconds := column.lateness(call)) >= LATE_SECONDS else ""
    elif waits and call is member.stuck_call and not member.finished:
        label = op if call.signature.group.is_world else f"{op} in group {call.signature.group.name}"
    return Cell(op, short_name, f"rank {member.rank}: {call}", label, call.pending)


def _state(process: Process | None) -> str:
    if process is None:
        return ""
    if process.exit_code is None:
        return process.state
    if process.exit_code >= 0:
        return f"exit {process.exit_code}"
    return SIGNAL_NAMES.get(-process.exit_code, f"signal {-process.exit_code}")


def _mark(injection: Injection, columns: list[Column]) -> Mark:
    ranks, nodes = ([injection.fault[key]] if key in injection.fault else [] for key in ("rank", "node"))
    # The victim's own calls place it best. One that was killed has left none.
    witnesses = [rank for rank in ranks if any(rank in column.calls for column in columns)]
    earlier = [
        index
        for index, column in enumerate(columns)
        for rank, call in column.calls.items()
        if (rank in witnesses or not witnesses) and call.issued_at <= (injection.at or 0)
    ]
    return Mark(str(injection.fault.get("type")), injection.effect, max(earlier, default=-1) + 1, ranks, nodes)


def _folded(lanes: list[TimelineLane], marks: list[Mark]) -> list[TimelineLane]:
    def likeness(lane: TimelineLane) -> object:
        calls = [cell and (cell.op, cell.label) for cell in lane.cells]
        return lane.ranks == [] and lane.host, calls, lane.role, lane.note, list(map(lane.is_hit_by, marks))

    folded = []
    for _, alike in groupby(lanes, likeness):
        first, *others = group = list(alike)
        states = Counter(lane.state for lane in group)
        first.state = first.state if len(states) == 1 else ", ".join(f"{state} ({n})" for state, n in states.items())
        first.host += f" to {others[-1].host}" if others and others[-1].host != first.host else ""
        first.ranks = [rank for lane in group for rank in lane.ranks]
        folded.append(first)
    return folded


def _draw(arrow: Arrow, lanes: list[TimelineLane]) -> None:
    """A line down the lanes, which each waiter joins and which points at each awaited rank."""
    ends = [
        "to" if not arrow.awaited.isdisjoint(lane.ranks) else "" if arrow.waiters.isdisjoint(lane.ranks) else "from"
        for lane in lanes
    ]
    if "to" in ends and "from" in ends:
        joined = [index for index, end in enumerate(ends) if end]
        for index, (lane, end) in enumerate(zip(lanes, ends, strict=True)):
            up, down = joined[0] < index <= joined[-1], joined[0] <= index < joined[-1]
            lane.arrows.append(" ".join(filter(None, [end, "up" * up, "down" * down])))
