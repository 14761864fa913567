from faultbox.faults import Dice, Fault, Keys, NotFired, Setup, Stage
from faultbox.model.job import Index, ModuleName
from faultbox.plumbing.text import numbered


class HideModule(Fault, tag="hide-module", kw_only=True, frozen=True):
    """An installed module cannot be imported. This affects every node, unless you give `node`."""

    module: ModuleName
    node: Index | None = None

    finding = "missing-module"

    def arrange(self, setup: Setup) -> None:
        setup.workload_args.append(f"--import={self.module}")
        for node in setup.chosen(self.node):
            node.imports.append({"module": self.module})

    def confirm(self, stage: Stage) -> str:
        nodes = {report.node for report in stage.reports("module-hidden") if report.details["module"] == self.module}
        if not nodes:
            raise NotFired(f"{self.module} is not installed, or the job never imported it")
        return f"{self.module} was looked for and not found on {numbered('node', nodes)}"

    @classmethod
    def draw(cls, dice: Dice) -> Keys:
        return {"node": dice.node(), "module": dice.module()}
