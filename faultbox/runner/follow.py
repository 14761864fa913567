"""Follow a running job until it ends, or until it must be ended."""

import threading
import time

from faultbox.plumbing.errors import Interrupted
from faultbox.runner.gates import Gates
from faultbox.runner.live import LiveJob
from faultbox.runner.restarts import Scheduler
from faultbox.runner.stop_policy import StopPolicy

_TICK = 0.02
_REPORTS_LAG, _TO_FINISH = 1, 10  # Seconds.


def await_master(live: LiveJob, deadline: float, stop: threading.Event) -> None:
    """Until the first node's launcher listens, or has ended, or has started ranks without that port."""
    while not (live.master_listens or live.launchers[0] is not None or live.ranks):
        if stop.is_set() or time.monotonic() > deadline:
            return
        live.follow(_TICK)


def await_tasks(live: LiveJob) -> None:
    """A batch script that runs `ssh ... &` for the other nodes may end a moment before their launchers do."""
    ended_at = time.monotonic()
    while live.ranks and any(agent.call("launcher_pid") for agent in live.agents):
        is_training = live.vitals.progress_at > ended_at + _REPORTS_LAG  # Slurm would cut that short.
        if is_training or time.monotonic() > ended_at + _TO_FINISH:
            return
        live.follow(_TICK)


def follow(
    live: LiveJob, gates: Gates, scheduler: Scheduler, policy: StopPolicy, deadline: float, stop: threading.Event
) -> str:
    """Faults fire as the ranks reach their gates. Returns why faultbox had to end the job, if it had to."""
    while None in live.launchers.values() or scheduler.is_requeueing:
        live.follow(_TICK)
        if stop.is_set():
            raise Interrupted
        if time.monotonic() > deadline:
            return f"it had run for its deadline of {policy.job.deadline:g} s"
        gates.advance()
        scheduler.advance()
        if not scheduler.is_requeueing and (reason := policy.reason_to_stop(live.snapshot(gates.state))):
            return reason
    return ""
