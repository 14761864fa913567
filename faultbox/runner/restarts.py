"""What happens around a restart: the scheduler that starts a failed job again, and the race to the store."""

import time
from collections.abc import Callable

from faultbox.node.messages import LaunchOrder
from faultbox.node.protocol import INIT, RESTART_RACE
from faultbox.runner.live import LiveJob, LiveRank

_GRACE_SECONDS = 30  # Between SIGTERM and SIGKILL, by default in both Slurm and Kubernetes.
_HAVE_LOOKED = 0.3  # Seconds of quiet after which ranks that wait are taken to have read the store.
_NOT_COMING = 2  # The same for ranks that do not wait: they may be asleep, or wait for something else of rank 0's.


class Scheduler:
    """When a launcher fails, it ends the whole job and starts it again, as a Slurm requeue or a Kubernetes Job does."""

    def __init__(self, requeues: int, live: LiveJob, order_for: Callable[[int], LaunchOrder]) -> None:
        self._allowed, self._live, self._order_for = requeues, live, order_for
        self._requeued = 0
        self._kill_at: float | None = None

    @property
    def is_requeueing(self) -> bool:
        return self._requeued < self._allowed and any(self._live.launchers.values())

    def advance(self) -> None:
        live = self._live
        if not self.is_requeueing:
            return
        if self._kill_at is None:
            self._kill_at = time.monotonic() + _GRACE_SECONDS
            self._tell_nodes("ask_job_to_end", requeue=self._requeued + 1)
        elif None not in live.launchers.values() and not any(rank.alive for rank in live.ranks.values()):
            self._tell_nodes("kill_job")  # Whatever its ranks have left behind.
            self._requeued, self._kill_at = self._requeued + 1, None
            for node in live.launchers:
                order = self._order_for(node)
                order.spares = order.awaited_port = None
                live.launch(node, order)
        elif time.monotonic() > self._kill_at:
            self._tell_nodes("kill_job")

    def _tell_nodes(self, method: str, **arguments: int) -> None:
        for agent in self._live.agents:  # A batch job has processes on nodes where faultbox started none.
            agent.call(method, **arguments)


def let_rank_0_follow(live: LiveJob, held: LiveRank) -> None:
    """It goes on once its peers have looked into the store. Only the time for which they then wait is faultbox's."""
    peers = [one for one in live.ranks.values() if one.job_attempt == live.attempt and one is not held]
    is_joining = held.held_at == f"{RESTART_RACE}:{INIT}"
    awaited = [one for one in peers if not (is_joining and one.is_in_a_group)]
    all_here = len(peers) + 1 >= held.world_size
    have_looked = all(one.blocked for one in awaited) and live.quiet_seconds_of(awaited) > _HAVE_LOOKED
    if not live.attempt or (all_here and have_looked) or live.quiet_seconds > _NOT_COMING:
        if live.attempt and awaited:
            live.held_seconds += time.monotonic() - max(one.active_at for one in (held, *peers))
        live.release(held)
