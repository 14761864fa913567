from typing import Literal

from faultbox.faults import Dice, Fault, Keys, Need, NotFired, Setup, Stage
from faultbox.faults.base import need_launch_on_each_node, need_peers
from faultbox.faults.stage import reaches
from faultbox.model.job import Index, Invalid, Job


class WrongMaster(Fault, tag="wrong-master", kw_only=True, frozen=True):
    """A node gets a wrong master address: an unused one (`nobody`), its own (`itself`), or an `unknown-name`."""

    node: Index = 1
    to: Literal["nobody", "itself", "unknown-name"] = "itself"

    finding = "rendezvous-unreachable"
    needs = frozenset({Need.OWN_NETWORK})

    def check(self, job: Job) -> None:
        need_peers(self, job)
        need_launch_on_each_node(self, job)
        super().check(job)
        if self.node == 0 and self.to == "itself":
            raise Invalid("node", "node 0 is the master, so its own address is the right one")

    def arrange(self, setup: Setup) -> None:
        setup.nodes[self.node].told_master = self.to
        setup.nodes[self.node].gives_up_early = True

    def inject(self, stage: Stage) -> None:
        address = stage.masters[self.node]
        if reaches(stage, self.node, 0, address):
            raise NotFired(f"node {self.node} reaches node 0 at {address}")

    def confirm(self, stage: Stage) -> str:
        address = stage.masters[self.node]
        if stage.call(self.node, "told")["master"] != address:
            raise NotFired(
                f"no launcher or rank on node {self.node} took {address}; does the command use $MASTER_ADDR?"
            )
        return f"node {self.node} is told that the master is {address}, where node 0 cannot be reached"

    @classmethod
    def draw(cls, dice: Dice) -> Keys:
        dice.require_all_nodes()
        dice.require_launch_by("MASTER_ADDR")
        return {"node": dice.node(first=1), "to": dice.pick(("nobody", "itself", "unknown-name"))}
