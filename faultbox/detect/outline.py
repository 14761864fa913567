"""What a log shows of which job it is from: when that ran, how large it was, and in which calls it timed out."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timezone
from typing import NamedTuple

from faultbox.detect.culprits.watchdog import Sighting
from faultbox.detect.events.matching import Event
from faultbox.detect.fates import Fates
from faultbox.detect.ras.report import RasReport
from faultbox.detect.records.cleaning import Line
from faultbox.detect.timelines.job_log import JobLog
from faultbox.model.kinds import DEATHS

HOUR = 3600
FURTHEST_ZONE = 14 * HOUR
LONGEST_PAUSE = 6 * HOUR  # Between a job's last call and its next step or error, where no timeout is known.
LONGEST_HANG = 7 * 24 * HOUR  # Until someone notices, or a time limit ends it.

_ANY_LEAP_YEAR = 2024
_TIME = r"(?P<hour>\d\d):(?P<minute>\d\d):(?P<second>\d\d)"
_GLOG = re.compile(rf"\b[IWEF](?P<year>20\d\d)?(?P<month>\d\d?)(?P<day>\d\d) {_TIME}")
_DATE = rf"(?P<year>20\d\d)[-/](?P<month>\d\d)[-/](?P<day>\d\d)[T _]{_TIME}"
_LAUNCHERS_DATE = re.compile(rf"(?:CANCELLED AT|\btime +:) {_DATE}")
_ANY_DATE = re.compile(_DATE)
_COMPARABLE = re.compile(r"(?P<month>\d\d)(?P<day>\d\d)(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)")
_WAITED = re.compile(r"(?:Timeout\(ms\)=|ran for |[Tt]imed out waiting |timeout after )(\d{1,12})")
_PREFIX_REACH = 200


class Stamp(NamedTuple):
    """A time by some host's clock, in a zone that is not known. torch's own lines also lack the year."""

    time: datetime
    has_year: bool = True

    @classmethod
    def of_epoch(cls, seconds: float) -> "Stamp":
        return cls(datetime.fromtimestamp(min(max(seconds, 0), 2**32), timezone.utc))

    def near(self, reference: float) -> float:
        """In seconds since 1970, as if it were UTC, and in the nearest year if it has none."""
        seconds = self.time.replace(tzinfo=timezone.utc).timestamp()
        if self.has_year:
            return seconds
        year = Stamp.of_epoch(reference).time.year
        month_starts = (datetime(one, self.time.month, 1, tzinfo=timezone.utc) for one in (year - 1, year, year + 1))
        into_month = (self.time - datetime(self.time.year, self.time.month, 1)).total_seconds()
        return min((start.timestamp() + into_month for start in month_starts), key=lambda one: abs(one - reference))

    def __str__(self) -> str:
        return f"{self.time.day} {self.time:%b %Y %H:%M}" if self.has_year else f"{self.time.day} {self.time:%b %H:%M}"


class Bound(NamedTuple):
    """The job made its last call at most `lead` seconds before `stamp`."""

    stamp: Stamp
    lead: float


class LoggedCall(NamedTuple):
    """A call of NCCL's in which a rank timed out, or, with no `op`, its last when it was told of a timeout."""

    rank: int
    is_in_world: bool  # Known to be. Only that group has the same name in the logs and the dumps of every version.
    sequence: int
    op: str | None


class Outline(NamedTuple):
    """Of the log's last launch. Any part may be unknown."""

    bounds: Sequence[Bound] = ()
    ends: Sequence[Stamp] = ()  # It had failed or finished by the last of these.
    sizes: frozenset[int] = frozenset()  # What it gives as its world size.
    least_size: int = 0
    calls: Sequence[LoggedCall] = ()
    has_failed: bool = False

    @property
    def is_empty(self) -> bool:
        return not any(self)

    def last_at_work(self, reference: float) -> tuple[float, Stamp | None]:
        """Its last call came at this time or later, as the stamp shows."""
        times = ((one.stamp.near(reference) - one.lead, one.stamp) for one in self.bounds)
        return max(times, key=_time, default=(-math.inf, None))

    def over_by(self, reference: float) -> tuple[float, Stamp | None]:
        stamps = [*self.ends, *(one.stamp for one in self.bounds)] if self.ends else []
        return max(((one.near(reference), one) for one in stamps), key=_time, default=(math.inf, None))


def _time(pair: tuple[float, Stamp | None]) -> float:
    return pair[0]


def joined(outlines: Iterable[Outline]) -> Outline:
    """Of logs that are one job's."""
    every = list(outlines)
    return Outline(
        [bound for one in every for bound in one.bounds],
        [stamp for one in every for stamp in one.ends],
        frozenset(size for one in every for size in one.sizes),
        max((one.least_size for one in every), default=0),
        [call for one in every for call in one.calls],
        any(one.has_failed for one in every),
    )


def outline_of_report(report: RasReport) -> Outline:
    stamps = [Stamp(report.taken_at)] if report.taken_at else []
    return Outline([Bound(one, LONGEST_HANG) for one in stamps], stamps, frozenset(filter(None, [report.world_size])))


def outline_of_log(job: JobLog, fates: Fates, events: Sequence[Event], sightings: Sequence[Sighting]) -> Outline:
    log = job.log
    # An elastic job may have another size after each restart.
    since = max([fates.last_launch, 0, *(mark.position for mark in log.marks("restarts"))])
    lines = log.in_order[log.order_at(since) :]
    fatal = [one for one in events if one.severity == "fatal" and one.position >= since and fates.of(one) == "died"]
    joins = [clues for mark, clues in job.who.joins if mark.position >= since]
    least = [max(one.get("size", 0), one.get("peers", -1) + 1) for one in joins]
    least += [line.origin.rank + 1 for line in lines if line.origin.rank is not None]
    calls = [LoggedCall(one.rank, one.group == "0", one.sequence, one.op) for one in sightings if one.position >= since]
    calls = [call for call in calls if call.op] or [*calls, *_calls_in(fatal)]
    return Outline(
        *_times(job, fates, lines, fatal),
        frozenset([one["world"] for one in joins if "world" in one][-1:]),
        max(least, default=0),
        [call for call in calls if call.sequence],
        bool(fatal),
    )


def _calls_in(events: Iterable[Event]) -> Iterator[LoggedCall]:
    """Those that timed out with no watchdog, as in a blocking wait."""
    for event in events:
        rank, sequence, op = event.writer.rank, event.facts.get("sequence"), event.facts.get("op")
        if event.rule.id == "nccl-timeout" and rank is not None and isinstance(sequence, int) and op:
            yield LoggedCall(rank, False, sequence, op)


def _times(job: JobLog, fates: Fates, lines: Sequence[Line], fatal: Sequence[Event]) -> tuple[list[Bound], list[Stamp]]:
    log = job.log
    if (first := _first_stamp(lines)) is None:
        return [], []

    def up_to(position: int) -> int:
        return max(0, log.order_at(position) - lines[0].order + 1)

    bounds = [Bound(first, LONGEST_HANG)]
    for marks, lead in (log.marks("starts"), 0), (job.course.steps, LONGEST_PAUSE):
        if marks and (stamp := _first_stamp(reversed(lines[: up_to(marks[-1].position)]))):
            bounds.append(Bound(stamp, lead))
    failure = min(fatal, key=lambda one: one.position, default=None)
    # What ends a job from outside says nothing of how long it had hung.
    if failure and failure.rule.kind not in (*DEATHS, "peer-lost"):
        said = "\n".join({log.line_at(one.offset).text for one in fatal})
        waited = max(map(int, _WAITED.findall(said)), default=0) / 1000
        stamp = _first_stamp(reversed(lines[: up_to(failure.position)])) or first
        bounds.append(Bound(stamp, waited + HOUR if waited else LONGEST_PAUSE))
    done = job.course.work_done if fates.ending == "done" else log.marks("succeeds")
    last_words = max([0, *(up_to(one.position) for one in fatal), *(up_to(one.position) for one in done[-1:])])
    end = _first_stamp(reversed(lines[last_words - 1 :])) if last_words else None
    return bounds, [end] if end else []


def _first_stamp(lines: Iterable[Line]) -> Stamp | None:
    return next(filter(None, map(_stamp, lines)), None)


def _stamp(line: Line) -> Stamp | None:
    """The process's own comes first, since a collector may have stamped the line long afterwards.

    A date elsewhere in a line may be a build's or a checkpoint's.
    """
    match = _GLOG.search(line.raw, 0, _PREFIX_REACH) or _LAUNCHERS_DATE.search(line.raw, 0, _PREFIX_REACH)
    if line.time and not match:
        match = _ANY_DATE.search(line.raw, 0, len(line.raw) - len(line.text)) or _COMPARABLE.match(line.time)
    if not match:
        return None
    parts = {name: int(text) for name, text in match.groupdict().items() if text}
    try:
        return Stamp(datetime(**{"year": _ANY_LEAP_YEAR} | parts), "year" in parts)  # type: ignore[arg-type]
    except ValueError:
        return None
