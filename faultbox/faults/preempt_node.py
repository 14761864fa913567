import signal

from faultbox.faults import NotFired, Stage, WayBack
from faultbox.faults.base import NodeFault
from faultbox.faults.stage import wait_until

_SECONDS_TO_PASS_IT_ON = 2


def await_shutdown(stage: Stage, node: int) -> bool:
    """Ranks stay held until SIGTERM has reached them, or a small job would finish first. They may then want to save."""

    def has_ended() -> bool:
        return stage.call(node, "launcher_pid") is None

    if stage.job.is_users_own and not wait_until(has_ended, _SECONDS_TO_PASS_IT_ON):
        stage.let_ranks_go()
    return wait_until(has_ended, seconds=60)


class PreemptNode(NodeFault, tag="preempt-node", kw_only=True, frozen=True):
    """A node's launcher gets SIGTERM, as from a scheduler that wants the node back."""

    finding = "interrupted"

    def inject(self, stage: Stage) -> str:
        if stage.call(self.node, "launcher_pid") is None:
            raise NotFired(f"the launcher of node {self.node} had ended already")
        stage.call(self.node, "signal_launcher", number=int(signal.SIGTERM))
        if not await_shutdown(stage, self.node):
            raise NotFired(f"the launcher of node {self.node} outlived SIGTERM")
        return f"the launcher of node {self.node} ended on SIGTERM at {self.moment}"

    @property
    def way_back(self) -> WayBack | None:
        return WayBack.REQUEUE
