import signal

from faultbox.faults import Dice, Keys, NotFired, RankFault, Stage, WayBack
from faultbox.faults.stage import wait_until
from faultbox.model.job import Seconds


class FreezeRank(RankFault, tag="freeze-rank", kw_only=True, frozen=True):
    """A rank gets SIGSTOP. Its sockets stay open, so its peers see silence and not a reset."""

    for_seconds: Seconds | None = None

    finding = "rank-stalled"

    @property
    def lasts(self) -> float | None:
        return self.for_seconds

    def inject(self, stage: Stage) -> str:
        self.send(stage, signal.SIGSTOP)
        node, pid = stage.job.node_of(self.rank), stage.pid(self.rank)
        if not wait_until(lambda: stage.call(node, "process_state", pid=pid) == "stopped", seconds=10):
            raise NotFired(f"rank {self.rank} did not stop")
        return f"rank {self.rank} is stopped at {self.moment}"

    def heal(self, stage: Stage) -> None:
        self.send(stage, signal.SIGCONT)

    @classmethod
    def draw(cls, dice: Dice) -> Keys:
        return super().draw(dice) | dice.pick((dice.outage(), {}))

    @property
    def way_back(self) -> WayBack | None:
        return WayBack.WAIT if self.lasts else WayBack.TIMEOUT_AND_KILL
