from faultbox.faults import Dice, Fault, Keys, NotFired, Setup, Stage
from faultbox.model.job import Index, VariableName


class UnsetVariable(Fault, tag="unset-variable", kw_only=True, frozen=True):
    """An environment variable is removed from one node's ranks, even if torchrun sets it."""

    node: Index = 0
    name: VariableName

    finding = "missing-env"

    def arrange(self, setup: Setup) -> None:
        setup.set_in_ranks(self.node, self.name, None)

    def confirm(self, stage: Stage) -> str:
        return changed_variable(stage, self.node, self.name)

    @classmethod
    def draw(cls, dice: Dice) -> Keys:
        dice.require_peers()
        dice.require_launch_by()
        return {"node": dice.node(), "name": dice.pick(("MASTER_ADDR", "MASTER_PORT", "WORLD_SIZE"))}


def changed_variable(stage: Stage, node: int, name: str) -> str:
    for report in stage.reports("variable-set"):
        before, after = report.details["before"], report.details["after"]
        if report.node == node and report.details["name"] == name and before != after:
            return f"on node {node}, {name} is {'unset' if after is None else 'changed'}"
    raise NotFired(f"no rank of node {node} started with another value of {name}")
