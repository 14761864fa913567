"""Follow a running job until it ends, or until it must be ended."""

import threading
import time

from faultbox.plumbing.errors import Interrupted
from faultbox.runner.gates import Gates
from faultbox.runner.live import LiveJob
from faultbox.runner.restarts import Scheduler
from faultbox.runner.stop_policy import StopPolicy

_TICK = 0.02


def await_master(live: LiveJob, deadline: float, stop: threading.Event) -> None:
    """Until the first node's launcher listens, or has ended, or has started ranks without that port."""
    while not (live.master_listens or live.launchers[0] is not None or live.ranks):
        if stop.is_set() or time.monotonic() > deadline:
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
