from faultbox.faults import Dice, Fault, Keys, NotFired, Setup, Stage
from faultbox.faults.base import need_launch_on_each_node, need_peers
from faultbox.faults.stage import nodes_awaited
from faultbox.model.job import Index, Job


class AbsentNode(Fault, tag="absent-node", kw_only=True, frozen=True):
    """The launcher is never started on one node."""

    node: Index

    finding = "missing-ranks"

    def check(self, job: Job) -> None:
        need_peers(self, job)
        need_launch_on_each_node(self, job)
        super().check(job)

    def arrange(self, setup: Setup) -> None:
        setup.nodes[self.node].starts = False
        # The master says how many joined. Others speak first only if it is the one missing.
        for node in setup.nodes[1:] if self.node == 0 else setup.nodes[:1]:
            node.gives_up_early = True

    def confirm(self, stage: Stage) -> str:
        record = stage.records[self.node]
        if record.launcher is not None or record.ranks:
            raise NotFired(f"something ran on node {self.node}")
        others = (node for node in range(stage.job.nodes) if node != self.node)
        if not any(nodes_awaited(stage, node) >= stage.job.nodes for node in others):
            raise NotFired(f"no launcher or rank counted on node {self.node}")
        return f"nothing ran on node {self.node}, which the others counted on"

    @classmethod
    def draw(cls, dice: Dice) -> Keys:
        dice.require_all_nodes()
        dice.require_launch_by("NNODES")
        return {"node": dice.node(first=1)}
