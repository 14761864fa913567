"""For an error that no rule knows: the last lines that only the first process to die printed."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from faultbox.detect.job import Failure, ProcessRecord
from faultbox.detect.timelines.course import END, between
from faultbox.detect.timelines.job_log import JobLog
from faultbox.model.findings import Finding, Quote

LOOKED_AT, QUOTED = 20, 3  # Lines. What a process prints as it shuts down comes after its reason.


class LastLine(NamedTuple):
    shape: bytes
    text: str
    quote: Quote


def last_lines(job: JobLog, since: int, fatal: Sequence[Failure]) -> dict[int | None, list[LastLine]]:
    """By rank, and None for lines of no known process. Up to the first word of a death, and since the last step."""
    log, course, owner = job.log, job.course, job.who.owner
    deaths = [one.moment.position for one in fatal if one.moment and one.nature == "died"]
    deaths += [mark.position for mark in between(log.marks("fails"), since, most=1)]
    if not deaths and owner.rank is None:
        return {}
    begin, end = log.order_at(since), log.order_at(min(deaths, default=END))
    routine = {mark.line.order for mark in log.marks("epilogue", "starts", "cleans_up")}
    steps = {mark.line.order for mark in course.steps}
    by_process: dict[tuple[str, str], list[int]] = {}
    for index, line in enumerate(log.lines):
        own = by_process.setdefault(line.origin[:2], [])
        if line.order in steps or line.order < begin:
            own.clear()
        elif (line.order < end or line.origin.process) and line.order not in routine:
            own += [index] if any(map(str.isalpha, line.text)) else []
    found: dict[int | None, list[LastLine]] = {}
    for indices in filter(None, by_process.values()):
        lines = [log.lines[index] for index in indices[-LOOKED_AT:]]
        is_one_process = lines[0].origin.process or lines[0].origin.task is not None or owner.rank is not None
        rank = job.who.at(log.offset_of(indices[-1])).rank if is_one_process else None
        found.setdefault(rank, []).extend(LastLine(line.shape, line.text, log.quote_line(line)) for line in lines)
    return found


def with_last_lines(finding: Finding, processes: Sequence[ProcessRecord]) -> Finding:
    own = [line for one in processes if one.ranks and one.ranks == finding.ranks[:1] for line in one.last_lines]
    if own:
        others = {line.shape for one in processes if one.who.rank not in finding.ranks for line in one.last_lines}
        unique = [line for line in own if line.shape not in others]
    else:  # Nothing says who wrote what, so what came only once is the best guess.
        untagged = [line for one in processes if not one.ranks for line in one.last_lines]
        counts = Counter(line.shape for line in untagged)
        unique = [line for line in untagged if counts[line.shape] == 1] or untagged[-1:]
    quoted = [line for line in unique[-QUOTED:] if line.quote not in finding.evidence]
    if not quoted:
        return finding
    whose = "The last line that only it printed" if own else "The last line before that"
    summary = f"{finding.summary} {whose}: {quoted[-1].text[:200]}"
    return replace(finding, summary=summary, evidence=[*finding.evidence[:2], *(line.quote for line in quoted)])
