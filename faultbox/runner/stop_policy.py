"""When faultbox ends a job. Broken jobs often never end by themselves, and healthy ones must be left alone.

No pause proves that a job hangs. So until a fault has fired, only a job that has failed for good is ended here.

This is a pure function of the job's settings and a snapshot. Neither holds what the scenario expects, so the same job
and faults give the same evidence whatever is expected of them.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from faultbox.model.job import Job
from faultbox.model.vitals import Vitals
from faultbox.runner.hurry import Hurry

_AFTER_LAUNCHER_FAILED = 0.3
_AFTER_RANK_FAILED = 1.5  # For its launcher to notice.
_BUILT_IN_HANG = 3
_HANG = 10
_ENDING_RANKS = 35  # mp.spawn gives the others 30 s to obey SIGTERM, and prints the exception only then.
_MAY_BE_HEALTHY = 90  # Some ranks wait, and the others may be saving a checkpoint.
_NO_PROGRESS_AFTER_FAILURE = 45  # Longer than torchrun gives a rank to obey SIGTERM.


@dataclass(eq=False, kw_only=True)
class RankState:
    attempt: int = 0
    replica_group: int = 0  # The place of that group's first rank. Most jobs are one group.
    exit_code: int | None = None
    has_joined: bool = False  # It has reached `init_process_group`.
    waiting: bool = False  # In a collective, or in joining a group.
    held_at: str | None = None  # The gate at which the harness holds it.

    @property
    def alive(self) -> bool:
        return self.exit_code is None


class ShortTimeout(NamedTuple):
    """The timeout that faultbox gave the peers of a fault, and when."""

    since: float
    seconds: float


@dataclass
class FaultState:
    has_fired: bool = False
    all_struck: bool = False  # There are faults, and none is still to come.
    slowed: bool = False  # A fault has fired in mid-run, which the job may outlive.
    is_healing: bool = False  # A fault is yet to end by itself.
    short_timeout: ShortTimeout | None = None


@dataclass(frozen=True)
class Snapshot:
    """Times are in seconds, by one monotonic clock."""

    now: float  # Up to which every node has been heard.
    vitals: Vitals = field(default_factory=Vitals)
    longest_pause: float = 0  # Between two signs of progress: the job's own pace.
    ranks: Collection[RankState] = ()
    launchers: Mapping[int, int | None] = field(default_factory=dict)  # Each started node's exit code.
    faults: FaultState = field(default_factory=FaultState)
    own_timeout: float | None = None  # As the job's code gave it.

    @property
    def quiet(self) -> float:
        return self.now - self.vitals.active_at

    @property
    def has_an_unharmed_group(self) -> bool:
        """One of several replica groups is at work, and none of its ranks has failed."""
        harmed = {rank.replica_group for rank in self.ranks if rank.exit_code}
        latest = [rank for rank in self.ranks if rank.alive] or self.ranks  # After them, their launcher has to end.
        are_several = any(rank.replica_group for rank in self.ranks)
        return are_several and any(rank.replica_group not in harmed for rank in latest)

    def is_hung(self, patience: float, if_active: float = math.inf) -> bool:
        return self.vitals.is_hung(self.now, patience, if_active)


@dataclass(frozen=True)
class StopPolicy:
    job: Job
    hurry: Hurry

    def reason_to_stop(self, seen: Snapshot) -> str | None:
        """Why faultbox should end the job now, if it should."""
        job, may_recover = self.job, not self.hurry.is_allowed
        if seen.faults.is_healing or any(rank.held_at for rank in seen.ranks) or self._is_about_to_time_out(seen):
            return None
        is_starting_a_gpu = any(rank.alive and not rank.has_joined for rank in seen.ranks)
        if is_starting_a_gpu and (start := self.hurry.gpus.waits.start) and not seen.is_hung(start):
            return None
        if seen.has_an_unharmed_group:  # It may go on alone, once its own timeouts have run out.
            is_in_trouble = seen.faults.has_fired or any(seen.launchers.values())
            is_over = is_in_trouble and seen.is_hung(_MAY_BE_HEALTHY + 2 * seen.longest_pause)
            return f"no replica group had made progress for {seen.quiet:.0f} s" if is_over else None
        if any(seen.launchers.values()):
            is_starting = 0 < len(seen.ranks) < job.world_size
            if seen.is_hung(_AFTER_RANK_FAILED if is_starting else _AFTER_LAUNCHER_FAILED):
                return "a launcher had failed, and the rest of the job had gone quiet"
            if seen.ranks and seen.is_hung(math.inf, if_active=_NO_PROGRESS_AFTER_FAILURE):
                return "a launcher had failed, and the rest of the job made no progress"
            return None
        failed = [rank for rank in seen.ranks if rank.exit_code]
        may_restart = job.launches_itself or job.requeues > 0 or any(rank.attempt < job.max_restarts for rank in failed)
        if not seen.faults.has_fired and (may_restart or may_recover or not failed):
            return None
        if may_recover:
            return self._reason_to_give_up_on_recovery(seen)
        if failed:
            is_ending_ranks = job.launches_itself and any(rank.alive for rank in seen.ranks)
            is_over = seen.is_hung(_ENDING_RANKS if is_ending_ranks else _HANG if may_restart else _AFTER_RANK_FAILED)
            return "a rank had failed, and the rest of the job had gone quiet" if is_over else None
        return f"no rank had made progress for {seen.quiet:.0f} s" if seen.is_hung(self._patience(seen)) else None

    def _reason_to_give_up_on_recovery(self, seen: Snapshot) -> str | None:
        timeout = self.job.timeout or seen.own_timeout or math.inf
        patience = _MAY_BE_HEALTHY + (timeout if timeout < self.job.deadline else 0) + 2 * seen.longest_pause
        is_in_trouble = seen.faults.slowed or any(rank.waiting or rank.exit_code for rank in seen.ranks)
        if not (is_in_trouble and seen.is_hung(patience)):
            return None
        why = "" if timeout < self.job.deadline else ", and the job's own timeout is longer than its deadline"
        return f"no rank had made progress for {seen.quiet:.0f} s{why}"

    def _patience(self, seen: Snapshot) -> float:
        """How much quiet makes a hang. It is endless while the job may be asleep of its own accord."""
        alive = [rank for rank in seen.ranks if rank.alive]
        waiting = [rank for rank in alive if rank.waiting]
        if seen.faults.short_timeout and waiting and not any(rank.attempt for rank in alive):
            return seen.faults.short_timeout.seconds + _AFTER_RANK_FAILED
        if not alive:  # In the rendezvous; or a command that has not started its ranks, or has none.
            return _HANG if not self.job.launches_itself else _MAY_BE_HEALTHY if seen.faults.all_struck else math.inf
        if not (seen.faults.slowed or self.job.is_users_own):
            seconds = _BUILT_IN_HANG if seen.faults.all_struck else _HANG
        elif len(waiting) == len(alive) and not seen.faults.slowed:
            seconds = _HANG
        elif waiting or seen.faults.all_struck:
            seconds = _MAY_BE_HEALTHY
        else:
            return math.inf
        return max(seconds, self.hurry.gpus.waits.shortest_hang) + 2 * seen.longest_pause

    def _is_about_to_time_out(self, seen: Snapshot) -> bool:
        """Whether a short timeout is running out. Its message belongs in the evidence."""
        impatient = [code for node, code in seen.launchers.items() if self.hurry.gives_up_early(node)]
        if None in impatient:
            return not any(impatient) and seen.quiet < 4 * self.hurry.rendezvous_seconds + 5
        if not any(rank.waiting for rank in seen.ranks):
            return False
        to_report = self.hurry.gpus.waits.report
        launcher_failed = any(seen.launchers.values())
        if seen.faults.short_timeout:
            expiry = sum(seen.faults.short_timeout)
            has_reported = seen.vitals.progress_at < expiry < seen.now and launcher_failed
            return not has_reported and seen.now < expiry + to_report
        return self.job.timeout is not None and not launcher_failed and seen.quiet < self.job.timeout + to_report
