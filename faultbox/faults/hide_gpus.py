from faultbox.faults import Dice, Fault, Keys, Need, NotFired, Setup, Stage
from faultbox.model.job import Index, Invalid, Job


class HideGpus(Fault, tag="hide-gpus", kw_only=True, frozen=True):
    """A node shows only its first `visible` GPUs, so the ranks beyond them ask for a device that is not there."""

    node: Index = 0
    visible: Index

    finding = "invalid-device-ordinal"
    needs = frozenset({Need.CUDA})

    def check(self, job: Job) -> None:
        super().check(job)
        if self.visible >= job.gpus:
            raise Invalid("visible", f"{self.visible} visible hides nothing: a node has {job.gpus} GPUs")

    def arrange(self, setup: Setup) -> None:
        setup.nodes[self.node].gpus = self.visible

    def confirm(self, stage: Stage) -> str:
        seen = stage.records[self.node].gpus
        if seen is None:
            raise NotFired(f"no rank on node {self.node} loaded torch and counted its GPUs")
        if seen > self.visible:
            raise NotFired(f"torch still counts {seen} GPUs on node {self.node}")
        return f"torch counts {seen} of {stage.job.gpus} GPUs on node {self.node}"

    @classmethod
    def draw(cls, dice: Dice) -> Keys:
        visible = dice.pick(range(1, dice.job.ranks_per_node), "each node has only one rank")
        return {"node": dice.node(), "visible": visible}
