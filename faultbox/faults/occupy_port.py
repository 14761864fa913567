from typing import Literal

from faultbox.faults import Dice, Fault, Keys, Need, NotFired, Setup, Stage
from faultbox.faults.stage import wait_until
from faultbox.model.job import DEFAULT_MASTER_PORT, Index, Port


class OccupyPort(Fault, tag="occupy-port", kw_only=True, frozen=True):
    """Something listens on the port before the job does: a plain socket, or another job's torchrun."""

    node: Index = 0
    port: Port | None = None
    by: Literal["listener", "torchrun"] = "listener"

    finding = "port-collision"

    def arrange(self, setup: Setup) -> None:
        if self.port == DEFAULT_MASTER_PORT:
            setup.master_port = self.port  # Also where the job would otherwise get a free one.
        if self.node != 0 and setup.job.nodes > 1:
            setup.needs.add(Need.OWN_NETWORK)  # Or the port would be taken on node 0 as well.

    def inject(self, stage: Stage) -> str:
        port = self.port or stage.master_port
        if not stage.call(self.node, "can_listen", port=port):
            raise NotFired(f"port {port} was in use already, by something that is not this scenario's")
        if self.by == "listener":
            stage.call(self.node, "listen", port=port)
        else:
            argv = ["--master-addr=127.0.0.1", f"--master-port={port}", "--rdzv-id=other", "--no-python", "sleep", "1d"]
            stage.call(self.node, "launch_beside", argv=argv, warm=stage.warm, logged=False)
            wait_until(lambda: not stage.call(self.node, "dial", address="127.0.0.1", port=port, seconds=1), 120)
        if stage.call(self.node, "can_listen", port=port):
            raise NotFired(f"port {port} is still free")
        return f"a {self.by} holds port {port} on node {self.node}, and a second bind is refused"

    @classmethod
    def draw(cls, dice: Dice) -> Keys:
        dice.require_launch_by("MASTER_PORT")
        return {"by": dice.pick(("listener", "torchrun"))}
