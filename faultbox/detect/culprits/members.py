"""Compare what processes say as they join: which rank each is, and on which GPU."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from faultbox.detect.events.facts import MAX_RANKS
from faultbox.detect.job import Failure, JobLaunch, conclude, named
from faultbox.detect.rules.pattern import Pattern
from faultbox.detect.timelines.job_log import JobLog
from faultbox.model.findings import Quote
from faultbox.plumbing.text import numbered

KEYWORDS = frozenset({", member: "})

_MEMBER = Pattern(r"GLOBAL_RANK: (?P<rank>\d{1,7}), MEMBER: \d+/(?P<size>\d{1,7})")


def announcements(job: JobLog) -> list[tuple[int, int, Quote]]:
    """Each rank's, with its position. Lightning says when all have joined, and they then tell nothing."""
    marks = [job.log.mark(match) for match in job.log.matches(_MEMBER)]
    # With two handlers, a logger prints each line twice, in two forms.
    echoes = {b.offset for a, b in pairwise(marks) if a.groups == b.groups and a.line.text != b.line.text}
    marks = [one for one in marks if one.offset not in echoes and not job.course.lives_after(one.position)]
    return [(int(one.groups["rank"]), one.position, job.log.quote(one.offset)) for one in marks]


def compare(job: JobLaunch) -> Failure | None:
    """Until all have joined, each rank has announced itself at most once."""
    came, size = [member for member in job.members.values() if member.announcements], job.world_size or 0
    if not came or len(came) >= size or job.has_worked or job.machines:
        return None
    twice = [one for one in came if one.announcements[1:]]
    quotes = [quote for one in twice or came for quote in one.announcements]
    summary = f"Only {named(came)} of {size} began to join{f', and {named(twice)} did so twice' if twice else ''}."
    if twice:
        return conclude("member-announced-twice", "medium", summary, quotes, culprits=twice)
    return conclude("member-never-announced", "medium", summary, quotes, waiting=came, joined=len(came), expected=size)


def name_the_absent(job: JobLaunch) -> None:
    """Where every rank that joined says how many did, the rest of the world is known."""
    counts = [one for one in job.fatal if one.process and {"joined", "expected"} <= one.finding.facts.keys()]
    spoke = {rank for one in counts if one.process for rank in one.process.ranks}
    for finding in (one.finding for one in sorted(counts, key=lambda one: one.order)[:1]):
        joined, size = finding.facts["joined"], finding.facts["expected"]
        if joined == len(spoke) and isinstance(size, int) and max(spoke, default=size) < size <= MAX_RANKS:
            finding.ranks = sorted(set(range(size)) - spoke)
            finding.summary += f" Absent: {numbered('rank', finding.ranks)}." * bool(finding.ranks)


def processes_on_two_gpus(job: JobLog, since: int) -> Iterator[Failure]:
    """Containers reuse pids, so a process is a pid on a host."""
    joins = [(mark, one) for mark, one in job.who.joins if {"size", "pid", "host"} <= one.keys()]
    placed = {(one["host"], one["pid"], one["device"]): mark for mark, one in joins[::-1] if mark.position >= since}
    devices = Counter((host, pid) for host, pid, _ in placed)
    roaming = [(pid, mark) for (host, pid, _), mark in placed.items() if devices[host, pid] > 1]
    if roaming and len(devices) > 1:
        pids = sorted({pid for pid, _ in roaming})
        summary = f"One process opened NCCL communicators on more than one GPU ({numbered('pid', pids)}). "
        summary += "Ranks that meet on a GPU in different communicators can block each other."
        quotes = [job.log.quote(mark.offset) for pid, mark in roaming if pid == pids[0]]
        yield conclude("nccl-process-on-two-gpus", "medium", summary, quotes, pids=pids)
