"""Tell which dumps are of one job, and whether that is the job of a log.

torch writes every job's dumps to the same names, and a rank that hangs or dies writes none. So a folder often holds an
earlier job's dumps, for all ranks or for just the one that matters.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from faultbox.detect.job.calls import Call, Group
from faultbox.detect.one_job import apart_in_size
from faultbox.detect.outline import FURTHEST_ZONE, HOUR, LoggedCall, Outline
from faultbox.detect.state.dump_files import DumpFile
from faultbox.detect.timelines.stamps import Stamp
from faultbox.plumbing.grouping import grouped

CLOCKS_DIFFER = 1.5 * HOUR  # At the most, between the hosts of one job.
RUNS_AHEAD = 5000  # Calls that a rank can have queued behind one that hangs. CUDA's own queue is shorter.

_NO_PAUSE = 1  # Seconds.
_IDLE_RANK = 24 * HOUR  # The longest that one rank is taken to make no call while others do.
_COUNTS_DIFFER = 100  # Between torch's numbers for a batch or a transfer, and those of its entries.
_SORT_OF_OP = re.compile(r"barrier|all_reduce|all_gather|reduce_scatter|all_to_all|broadcast")


@dataclass
class _Count:
    """How far some ranks had got in one group."""

    oldest: float = math.inf  # Of the calls that their dumps hold.
    reached: float = math.inf  # By the slowest.
    finished: float = -math.inf  # The last that cannot have ended before every member had made it.

    def add(self, other: "_Count") -> None:
        self.oldest, self.reached = min(self.oldest, other.oldest), min(self.reached, other.reached)
        self.finished = max(self.finished, other.finished)


class DumpedJob:
    """Dumps of which nothing shows that they are of several jobs."""

    def __init__(self, files: Sequence[DumpFile]) -> None:
        self.files = list(files)
        spans = [span for file in files if (span := file.span)]
        self.began = min((first for first, _ in spans), default=math.inf)
        self.ended = max((last for _, last in spans), default=-math.inf)
        self.world_size = max((file.world_size for file in files), default=0)
        self.owners = {(file.rank, file.backend) for file in files if file.calls}
        self.differs = ""  # How, from the newest job.

    @property
    def paths(self) -> list[Path]:
        return [file.path for file in self.files]

    @cached_property
    def counts(self) -> dict[tuple[Group, tuple[int, ...]], _Count]:
        counts: dict[tuple[Group, tuple[int, ...]], _Count] = defaultdict(_Count)
        for file in self.files:
            for group, count in _counts_in(file.calls).items():
                members = () if group.is_world else file.members.get(group.name, (file.rank,))
                counts[group, members].add(count)
        return counts

    def take_in(self, other: "DumpedJob") -> None:
        for key, count in other.counts.items():
            self.counts[key].add(count)
        self.files += other.files
        self.owners |= other.owners
        self.began, self.ended = min(self.began, other.began), max(self.ended, other.ended)
        self.world_size = self.world_size or other.world_size


def jobs_among(files: Sequence[DumpFile]) -> list[DumpedJob]:
    """Newest first. An elastic job's earlier attempts go with the newest."""
    last = max((file.attempt for file in files), default=0)
    jobs: list[DumpedJob] = []
    waves = _waves([one for one in files if one.attempt == last])
    for wave in sorted(waves, key=lambda job: (-job.ended, -len(job.files))):
        reasons = [apart(wave, job) for job in jobs]
        if None in reasons:
            jobs[reasons.index(None)].take_in(wave)
        else:
            wave.differs = next(filter(None, reasons), "")
            jobs.append(wave)
    for job in jobs[:1]:
        job.files += [file for file in files if file.attempt != last]
    return jobs


def _waves(files: Sequence[DumpFile]) -> Iterator[DumpedJob]:
    """Dumps that overlap in time, and that agree on the job's size. Those with no times are a wave of their own."""
    waves, until = [[file for file in files if not file.span]], -math.inf
    for (first, last), file in sorted(((span, file) for file in files if (span := file.span)), key=lambda one: one[0]):
        if first > until + _NO_PAUSE:
            waves.append([])
        waves[-1].append(file)
        until = max(until, last)
    for wave in waves:
        yield from map(DumpedJob, grouped((file.world_size, file) for file in wave).values())


def apart(job: DumpedJob, other: DumpedJob) -> str | None:
    """Why they are not one job's. Time alone shows little, since clocks differ and a stalled rank's calls end early."""
    if job.world_size and other.world_size and job.world_size != other.world_size:
        return f"that job had {job.world_size} ranks, and the other dumps' job had {other.world_size}"
    if other.world_size and min(file.rank for file in job.files) >= other.world_size:
        return f"the other dumps' job had only {other.world_size} ranks"
    earlier, later = sorted((job, other), key=lambda one: one.ended)
    gap = later.began - earlier.ended
    if not _NO_PAUSE < gap < math.inf:
        return None
    when = f"its last call was on {Stamp.of_epoch(job.ended)} UTC, {_duration(gap)}"
    when += f" {'before' if job is earlier else 'after'} those of the other dumps"
    if gap > _IDLE_RANK or not job.owners.isdisjoint(other.owners):
        return when
    for key in sorted(job.counts.keys() & other.counts.keys()):
        then, now = earlier.counts[key], later.counts[key]
        if now.finished > then.reached + 1 or then.finished > now.reached + 1:
            return f"{when}, and was number {job.counts[key].reached} of {key[0]}, against {other.counts[key].reached}"
        if gap > CLOCKS_DIFFER and now.oldest <= then.finished:
            return when
    return None


def _counts_in(calls: Sequence[Call]) -> dict[Group, _Count]:
    counts: dict[Group, _Count] = {}
    for call in calls:
        if call.signature.peer is None:
            count = counts.get(call.group) or counts.setdefault(call.group, _Count(call.sequence))
            count.reached = call.sequence
            # One that failed can look finished, but it is then the last.
            if not call.pending and call is not calls[-1] and call.signature.needs_every_rank:
                count.finished = call.sequence
    return counts


def apart_from_log(job: DumpedJob, log: Outline) -> str | None:
    """Why these are not the dumps of the log's job."""
    last = max(file.attempt for file in job.files)
    files = [file for file in job.files if file.attempt == last]
    size, least = job.world_size or _size_on_gloo(files), max(file.rank for file in files) + 1
    reason = _apart_in_time(job, log) or apart_in_size([size] if size else [], least, log)
    return reason or _apart_in_calls([file for file in files if file.calls], log.calls)


def _apart_in_time(job: DumpedJob, log: Outline) -> str | None:
    if job.began == math.inf:
        return None
    at_work, stamp = log.last_at_work(job.ended)
    if job.ended + FURTHEST_ZONE < at_work:
        return f"its last call was on {Stamp.of_epoch(job.ended)} UTC, and the log's job ran on {stamp}"
    over, stamp = log.over_by(job.began)
    if job.began - FURTHEST_ZONE > over:
        return f"it made calls on {Stamp.of_epoch(job.began)} UTC, and the log's job was over by {stamp}"
    return None


def _size_on_gloo(files: Sequence[DumpFile]) -> int:
    """Gloo lists only the group that was made last. That is the world, if all list the same and use no other."""
    listed = {ranks for file in files for ranks in file.members.values()}
    if len(listed) != 1 or not all(call.group.is_world for file in files for call in file.calls):
        return 0
    (ranks,) = listed
    return len(ranks) if ranks == tuple(range(len(ranks))) and all(one.rank in ranks for one in files) else 0


def _apart_in_calls(files: Sequence[DumpFile], logged: Sequence[LoggedCall]) -> str | None:
    """A line may give only a rank's number within some group, so it is enough that any dump holds any of the calls."""
    if not files or not logged:
        return None
    dumped = {file.rank for file in files}
    on_nccl = [file.calls for file in files if file.backend != "gloo"]
    timeouts = {one[1:]: one for one in logged if one.op}.values()
    has_pending = any(call.pending for calls in on_nccl for call in calls)
    if any(_may_hold(calls, timeout, has_pending) for timeout in timeouts for calls in on_nccl):
        return None
    one = max(logged, key=lambda one: (bool(one.op), one.rank in dumped))
    last = next((file for file in files if file.rank == one.rank), files[0]).calls[-1]
    deed = f"timed out in NCCL's call {one.sequence} ({one.op})" if one.op else f"got to NCCL's call {one.sequence}"
    reason = f"the log's rank {one.rank} {deed}, and the calls here end with number {last.sequence}"
    reason += f" ({last.signature.function})"
    if not on_nccl:  # Beside NCCL, a job may have a Gloo group for its logging.
        is_on_gloo = all(call.group.is_world for file in files for call in file.calls)
        return f"{reason}, on Gloo" if is_on_gloo else None
    if one.op and one.rank in dumped:
        return reason
    world = [call.sequence for calls in on_nccl for call in calls if call.group.is_world]
    return reason if one.is_in_world and world and abs(one.sequence - max(world)) > RUNS_AHEAD else None


def _may_hold(calls: Sequence[Call], timeout: LoggedCall, has_pending: bool) -> bool:
    by_group = grouped((call.group, call) for call in calls if call.group.is_world or not timeout.is_in_world)
    # A dump keeps only the last entries, so a rank that ran ahead may have pushed the call out.
    may_have_lost_it = calls[0].pending
    if may_have_lost_it and not by_group:
        return True
    wanted, sort = timeout.sequence, _sort_of(timeout.op or "")
    for own in by_group.values():
        if may_have_lost_it and 0 < own[0].sequence - wanted <= RUNS_AHEAD:
            return True
        if sort is None or "coalesced" in (timeout.op or ""):
            if any(min(abs(call.sequence - wanted), abs(call.operation - wanted)) <= _COUNTS_DIFFER for call in own):
                return True
            continue
        same = (call for call in own if wanted in (call.sequence, call.operation))
        finished = max((call.sequence for call in own if not call.pending and call.signature.peer is None), default=0)
        # Once a communicator is aborted, all that was queued on it looks finished.
        went_past = finished >= wanted + (0 if has_pending else RUNS_AHEAD)
        if not went_past and any(_sort_of(call.signature.op) in (sort, None) for call in same):
            return True
    return False


def _sort_of(op: str) -> str | None:
    sort = _SORT_OF_OP.match(op)
    return sort and sort[0].replace("barrier", "all_reduce")


def _duration(seconds: float) -> str:
    for unit, length in ("days", 24 * HOUR), ("hours", HOUR), ("minutes", 60):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s"
