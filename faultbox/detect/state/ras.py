"""Judge a hang by NCCL's RAS reports, which also cover ranks that left no dump and nodes that left nothing."""

import math
from collections.abc import Iterable, Iterator

from faultbox.detect.job.conclusions import conclude, named
from faultbox.detect.job.failures import Failure
from faultbox.detect.job.launch import JobLaunch
from faultbox.detect.job.processes import Machine, Member
from faultbox.detect.ras.report import ERRORS, Complaint, Level, RasProcess, RasReport
from faultbox.detect.rules.coded import CodedRule
from faultbox.detect.state.interfaces import addresses
from faultbox.detect.state.waits import Waits
from faultbox.model.findings import Confidence, Quote
from faultbox.plumbing.text import numbered

CUT_OFF = CodedRule(
    "ras-cut-off",
    "network-failure",
    "Test the path between those nodes with `ping`, and look for a new firewall rule or a failed switch port.",
)
SILENT = CodedRule(
    "ras-no-answer",
    "rank-stalled",
    "NCCL answers even while Python is stuck, so the process is stopped or dead, or its host is down or cut off. "
    "Look at that host.",
)
BEHIND = CodedRule(
    "ras-rank-behind",
    "rank-stalled",
    "See what the rank is doing instead: `py-spy dump`. Its flight-recorder dump would show whether it skipped a call.",
)
OTHER_OP = CodedRule(
    "ras-other-op",
    "collective-mismatch",
    "Every rank must make the same calls in the same order. Look for a branch that depends on the rank or its data.",
)
_READ_ITS_LOG = "Read the log of that rank. With NCCL_DEBUG=WARN, NCCL says there what failed."
BROKEN_CONNECTION = CodedRule(
    "ras-connection-error",
    "network-failure",
    "The fault may be at either end of the connection. With NCCL_DEBUG=WARN, that rank's log names the other end.",
)
CUDA_FAILED = CodedRule("ras-cuda-error", "cuda-kernel-error", _READ_ITS_LOG)
OTHER_ERROR = CodedRule("ras-error", "user-exception", _READ_ITS_LOG)

_CUDA, _SYSTEM, _REMOTE = ERRORS[1], ERRORS[2], ERRORS[6]


def by_ras_reports(job: JobLaunch, waits: Waits) -> list[Failure]:
    silent, others = _silent(job, waits), [_cut_off(job, waits), _errors(job), _out_of_step(job, waits)]
    # Where most of the job is silent, those ranks have given up on whatever the rest of the report shows.
    have_given_up = silent and silent.basis == "guessed" and any(others)
    return list(filter(None, others if have_given_up else [silent, *others]))


def _cut_off(job: JobLaunch, waits: Waits) -> Failure | None:
    """Two nodes that both live, and that each miss the other."""
    missed = {
        (machine, member.machine): quote
        for machine in job.machines
        if machine.ras
        for process, quote in machine.ras.silent.items()
        if (member := _member(job, machine.ras, process)) and member.machine not in (None, machine)
    }
    mutual = {ends: quote for ends, quote in missed.items() if ends[::-1] in missed}
    if not mutual:
        return None
    paths = set(map(frozenset, mutual))
    common = [end for end in frozenset.intersection(*paths) if end] if len(paths) > 1 else []
    between = f"{common[0]} and the other nodes" if common else " and ".join(map(str, next(iter(mutual))))
    summary = f"NCCL's processes were running, but could not hear each other between {between}."
    return conclude(
        CUT_OFF, "high", summary, basis="inferred", machines=common, waiting=waits.held_up, evidence=mutual.values()
    )


def _silent(job: JobLaunch, waits: Waits) -> Failure | None:
    """The report misses every process that has ended. A rank that left another record is judged by that."""
    missing = [report.silent for report in job.ras_reports if report.silent]
    silent = [
        (process, _member(job, report, process), quote)
        for report in job.ras_reports
        for process, quote in report.silent.items()
        if all(process in others for others in missing)  # One that only some reports miss ended later, or is cut off.
    ]
    quotes = {
        member: quote for _, member, quote in silent if member and not (member.process or member.dumps or member.fatal)
    }
    strangers = {process: quote for process, member, quote in silent if not member}
    counted = max((report.unnamed for report in job.ras_reports), key=lambda one: sum(n for n, _ in one), default=[])
    recorded = sum(bool(member.process) for member in job.members.values())
    if job.machines and all((report.world_size or 0) <= recorded for report in job.ras_reports):
        strangers, counted = {}, []
    if not (quotes or strangers or counted):
        return None
    asked = "did not answer when NCCL asked how far each rank had got"
    if counted:
        summary = f"{sum(size for size, _ in counted)} processes {asked}. `ncclras -v` would name them all."
    elif quotes:
        summary = f"{named(quotes)} {asked}."
    else:
        summary = f"The job's processes with {numbered('pid', (process.pid for process in strangers))} {asked}."
    evidence = [*(quote for _, quote in counted), *quotes.values(), *strangers.values()]
    if are_most := 2 * max(len(quotes), sum(size for size, _ in counted)) > _size_of(job):
        summary += " That is most of the job, so they may have given up on the rest, or the rest be cut off."
    confidence: Confidence = "low" if are_most else "medium"
    found = conclude(
        SILENT, confidence, summary, basis="inferred", culprits=quotes, waiting=waits.held_up, evidence=evidence
    )
    return _placed(found, [process for process, member, _ in silent if member in quotes or process in strangers])


def _size_of(job: JobLaunch) -> float:
    return max(report.world_size or math.inf for report in job.ras_reports)


def _errors(job: JobLaunch) -> Failure | None:
    """An error of a rank's own comes before that of a connection, which is also what its peers get from it."""
    every = [(report, one) for report in job.ras_reports for one in report.complaints]
    # A peer that has ended is why a connection broke.
    has_lost_a_rank = any(report.silent or report.unnamed for report in job.ras_reports)
    every = [(report, one) for report, one in every if not (has_lost_a_rank and _is_of_a_connection(one))]
    if not every:
        return None
    _, first = min(every, key=lambda pair: (_is_of_a_connection(pair[1]), pair[1].error == _REMOTE))
    alike = [(report, one) for report, one in every if one.error == first.error]
    processes = [process for _, one in alike for process in one.named]
    members = {member for report, one in alike for process in one.named if (member := _member(job, report, process))}
    who = named(members) if members else f"{first.size} of the job's ranks"
    said = f'{who} reported "{first.error}" to NCCL{" while a communicator was being set up" * first.in_init}'
    evidence = [one.quote for _, one in alike]
    if _is_of_a_connection(first):
        summary = f"{said}, although every process of the job still answered."
        return conclude(
            BROKEN_CONNECTION,
            "medium",
            summary,
            basis="inferred",
            waiting=members,
            evidence=evidence,
            error=first.error,
        )
    rule = CUDA_FAILED if first.error == _CUDA else OTHER_ERROR
    found = conclude(rule, "low", f"{said}.", basis="inferred", culprits=members, evidence=evidence, error=first.error)
    return _placed(found, processes)


def _is_of_a_connection(complaint: Complaint) -> bool:
    return complaint.error == _REMOTE or (complaint.error == _SYSTEM and not complaint.in_init)


def _placed(found: Failure, processes: Iterable[RasProcess]) -> Failure:
    """With no record of their nodes, the culprits' hosts are known by their addresses."""
    found.finding.hosts = found.finding.hosts or sorted({process.address for process in processes} - {""})
    return found


def _out_of_step(job: JobLaunch, waits: Waits) -> Failure | None:
    """A rank that is ahead in one communicator waits there, and is behind in the others for that reason."""
    behind: dict[Member, tuple[str, list[Quote]]] = {}
    ahead: dict[Member, set[str]] = {}
    for report in job.ras_reports:
        for (communicator, _), levels in report.levels.items():
            furthest = max((level.launched for level in levels), default=0)
            size = sum(level.size for level in levels)
            for level, member in _members_at(job, report, levels):
                if level.launched == furthest:
                    ahead.setdefault(member, set()).add(communicator)
                # A dump is later than the report, and says more.
                elif not member.calls and (level.size == 1 or 2 * level.size < size):
                    behind[member] = communicator, [one.quote for one in levels]
    swapped = [member for member, (communicator, _) in behind.items() if communicator in ahead.get(member, ())]
    culprits = swapped or [member for member in behind if member not in ahead]
    # Of two equal sides that called different ops, either may be wrong.
    if not culprits or (swapped and 2 * len(swapped) >= _largest_communicator(job)):
        return None
    deed = (
        "launched another collective than the other ranks"
        if swapped
        else "had launched fewer collectives than the rest"
    )
    confidence: Confidence = "medium" if job.machines else "low"  # In a job that runs, counts differ for a moment.
    return conclude(
        OTHER_OP if swapped else BEHIND,
        confidence,
        f"{named(culprits)} {deed}, by NCCL's own count.",
        basis="inferred",
        culprits=culprits,
        waiting=waits.held_up,
        evidence=[quote for member in culprits for quote in behind[member][1]],
    )


def _largest_communicator(job: JobLaunch) -> int:
    return max(sum(level.size for level in levels) for report in job.ras_reports for levels in report.levels.values())


def _members_at(job: JobLaunch, report: RasReport, levels: list[Level]) -> Iterator[tuple[Level, Member]]:
    return ((level, member) for level in levels for one in level.named if (member := _member(job, report, one)))


def _member(job: JobLaunch, report: RasReport, process: RasProcess) -> Member | None:
    for member in job.by_pid.get(process.pid, ()) if process.address else ():
        if member.machine and _has_address(member.machine, process.address):
            return member
    return job.members.get(report.ranks.get(process, -1))


def _has_address(machine: Machine, address: str) -> bool:
    return any(str(own.ip) == address for nic in machine.node.interfaces for own in addresses(nic))
