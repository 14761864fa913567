"""Follow a running job until it ends, or until it must be ended."""

import threading
import time

from faultbox.plumbing.errors import Interrupted
from faultbox.runner.gates import Gates
from faultbox.runner.live import LiveJob
from faultbox.runner.restarts import Scheduler
from faultbox.runner.stop_policy import RankState, Snapshot, StopPolicy

TICK = 0.02


def follow(
    live: LiveJob, gates: Gates, scheduler: Scheduler, policy: StopPolicy, started: float, stop: threading.Event
) -> str:
    """Faults fire as the ranks reach their gates. Returns why faultbox had to end the job, if it had to."""
    while None in live.launchers.values() or scheduler.is_requeueing:
        live.follow(TICK)
        if stop.is_set():
            raise Interrupted
        if time.monotonic() > started + policy.job.deadline:
            return f"it had run for its deadline of {policy.job.deadline:g} s"
        gates.advance()
        scheduler.advance()
        if not scheduler.is_requeueing and (reason := policy.reason_to_stop(_snapshot(live, gates))):
            return reason
    return ""


def _snapshot(live: LiveJob, gates: Gates) -> Snapshot:
    return Snapshot(
        now=live.now,
        active_at=live.active_at,
        progress_at=live.progress_at,
        longest_pause=live.longest_pause,
        ranks=[
            RankState(
                process.attempt, process.exit_code, process.has_joined, process.waiting, process.held_at is not None
            )
            for process in live.ranks.values()
        ],
        launchers=live.launchers,
        a_fault_has_fired=gates.a_fault_has_fired,
        all_faults_struck=gates.all_faults_struck,
        is_healing=gates.is_healing,
        own_timeout=live.own_timeout,
        slowed=gates.slowed,
        short_timeout=gates.short_timeout,
    )
