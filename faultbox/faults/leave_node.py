from faultbox.faults import Dice, Keys, NotFired, Stage, WayBack
from faultbox.faults.base import NodeFault, need_torchrun
from faultbox.faults.stage import wait_until
from faultbox.model.job import Index, Invalid, Job, Seconds


class LeaveNode(NodeFault, tag="leave-node", kw_only=True, frozen=True):
    """A node of an elastic job dies, including its launcher. With `for_seconds`, it rejoins after that time."""

    node: Index
    for_seconds: Seconds | None = None

    finding = "rank-killed"

    @property
    def lasts(self) -> float | None:
        return self.for_seconds

    def peer_timeout(self, brisk: float) -> float | None:
        return brisk

    def check(self, job: Job) -> None:
        super().check(job)
        need_torchrun(self, job)
        if job.min_nodes is None:
            raise Invalid("type", f"{self.type()} needs an elastic job; set job.min_nodes")
        if self.node == 0:
            raise Invalid("node", "node 0 holds the rendezvous, which no job outlives; choose another")

    def inject(self, stage: Stage) -> str:
        stage.leave(self.node)
        if not wait_until(lambda: stage.call(self.node, "launcher_pid") is None, seconds=10):
            raise NotFired(f"the launcher of node {self.node} is still there")
        return f"node {self.node} left the job at {self.moment}"

    def heal(self, stage: Stage) -> None:
        stage.rejoin(self.node)

    @classmethod
    def draw(cls, dice: Dice) -> Keys:
        return super().draw(dice) | {"node": dice.node(first=1)}

    @property
    def way_back(self) -> WayBack | None:
        return None if self.lasts else WayBack.FEWER_NODES  # How often it restarts for a node that rejoins is a race.
