"""Judge a hang by NCCL's RAS reports, which also cover ranks that left no dump and nodes that left nothing."""

import math
from collections.abc import Iterable

from faultbox.detect.job import Failure, JobLaunch, Member, conclude, named
from faultbox.detect.ras.report import ERRORS, Complaint, RasProcess, RasReport
from faultbox.detect.state.interfaces import owners
from faultbox.detect.state.waits import Waits
from faultbox.model.findings import Confidence, Quote
from faultbox.plumbing.text import numbered

_CUDA, _SYSTEM, _REMOTE = ERRORS[1], ERRORS[2], ERRORS[6]
_DEEDS = {
    "ras-other-op": "launched another collective than the other ranks",
    "ras-rank-behind": "had launched fewer collectives than the rest",
}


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
    return conclude("ras-cut-off", "high", summary, mutual.values(), common, waits.held_up)


def _silent(job: JobLaunch, waits: Waits) -> Failure | None:
    """The report misses every process that has ended. A rank that left another record is judged by that."""
    missing = [report.silent for report in job.ras_reports if report.silent]
    silent = [
        (process, _member(job, report, process), quote)
        for report in job.ras_reports
        for process, quote in report.silent.items()
        if all(process in others for others in missing)  # One that only some reports miss ended later, or is cut off.
    ]
    quotes = {one: quote for _, one, quote in silent if one and not (one.process or one.dumps or one.fatal)}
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
    size = max(report.world_size or math.inf for report in job.ras_reports)
    if are_most := 2 * max(len(quotes), sum(n for n, _ in counted)) > size:
        summary += " That is most of the job, so they may have given up on the rest, or the rest be cut off."
    found = conclude("ras-no-answer", "low" if are_most else "medium", summary, evidence, quotes, waits.held_up)
    return _placed(found, [process for process, member, _ in silent if member in quotes or process in strangers])


def _errors(job: JobLaunch) -> Failure | None:
    """An error of a rank's own comes before that of a connection, which is also what its peers get from it."""
    every = [(report, one) for report in job.ras_reports for one in report.complaints]
    if any(report.silent or report.unnamed for report in job.ras_reports):  # That is why a connection broke.
        every = [(report, one) for report, one in every if not _is_of_a_connection(one)]
    if not every:
        return None
    _, first = min(every, key=lambda pair: (_is_of_a_connection(pair[1]), pair[1].error == _REMOTE))
    alike = [(report, one) for report, one in every if one.error == first.error]
    members = {member for report, one in alike for process in one.named if (member := _member(job, report, process))}
    who = named(members) if members else f"{first.size} of the job's ranks"
    said = f'{who} reported "{first.error}" to NCCL{" while a communicator was being set up" * first.in_init}'
    evidence = [one.quote for _, one in alike]
    if _is_of_a_connection(first):
        summary = f"{said}, although every process of the job still answered."
        return conclude("ras-connection-error", "medium", summary, evidence, waiting=members, error=first.error)
    rule = "ras-cuda-error" if first.error == _CUDA else "ras-error"
    found = conclude(rule, "low", f"{said}.", evidence, members, error=first.error)
    return _placed(found, [process for _, one in alike for process in one.named])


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
    largest = 0
    for report in job.ras_reports:
        for (communicator, _), levels in report.levels.items():
            furthest, size = max((one.launched for one in levels), default=0), sum(one.size for one in levels)
            largest = max(largest, size)
            for level, member in ((one, _member(job, report, process)) for one in levels for process in one.named):
                if member and level.launched == furthest:
                    ahead.setdefault(member, set()).add(communicator)
                # A dump is later than the report, and says more.
                elif member and not member.calls and (level.size == 1 or 2 * level.size < size):
                    behind[member] = communicator, [one.quote for one in levels]
    swapped = [member for member, (communicator, _) in behind.items() if communicator in ahead.get(member, ())]
    culprits = swapped or [member for member in behind if member not in ahead]
    # Of two equal sides that called different ops, either may be wrong.
    if not culprits or (swapped and 2 * len(swapped) >= largest):
        return None
    rule = "ras-other-op" if swapped else "ras-rank-behind"
    confidence: Confidence = "medium" if job.machines else "low"  # In a job that runs, counts differ for a moment.
    summary = f"{named(culprits)} {_DEEDS[rule]}, by NCCL's own count."
    evidence = [quote for member in culprits for quote in behind[member][1]]
    return conclude(rule, confidence, summary, evidence, culprits, waits.held_up)


def _member(job: JobLaunch, report: RasReport, process: RasProcess) -> Member | None:
    there = (one for one in job.by_pid.get(process.pid, ()) if one.machine and owners([one.machine], process.address))
    return next(there, job.members.get(report.ranks.get(process, -1)))
