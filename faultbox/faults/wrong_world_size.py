from typing import Annotated

from msgspec import Meta

from faultbox.faults import Dice, Fault, Keys, NotFired, Setup, Stage
from faultbox.faults.base import need_launch_on_each_node
from faultbox.faults.stage import nodes_awaited
from faultbox.model.job import Job


class WrongWorldSize(Fault, tag="wrong-world-size", kw_only=True, frozen=True):
    """The launchers are told to expect `extra_nodes` more nodes than the job has."""

    extra_nodes: Annotated[int, Meta(ge=1, le=1024)] = 1

    finding = "missing-ranks"

    def check(self, job: Job) -> None:
        need_launch_on_each_node(self, job)

    def arrange(self, setup: Setup) -> None:
        for node in setup.nodes:
            node.told_nodes = setup.job.nodes + self.extra_nodes
        setup.nodes[0].gives_up_early = True

    def confirm(self, stage: Stage) -> str:
        if nodes_awaited(stage, 0) <= stage.job.nodes:
            raise NotFired("no launcher or rank on node 0 counted on the extra nodes; does the command use $NNODES?")
        master = stage.records[0].launcher
        if master is None or master.exit_code == 0:
            raise NotFired("the master did not wait for the extra nodes")
        return f"the master waited for {stage.job.nodes + self.extra_nodes} nodes, and there are {stage.job.nodes}"

    @classmethod
    def draw(cls, dice: Dice) -> Keys:
        dice.require_all_nodes()
        dice.require_launch_by("NNODES")
        return {"extra_nodes": dice.pick((1, 2))}
