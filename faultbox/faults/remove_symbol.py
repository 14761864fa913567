from faultbox.faults import Dice, Fault, Keys, NotFired, Setup, Stage
from faultbox.model.job import Identifier, Index, ModuleName
from faultbox.plumbing.text import numbered


class RemoveSymbol(Fault, tag="remove-symbol", kw_only=True, frozen=True):
    """A module lacks a name, as another version of it might. This affects every node, unless you give `node`."""

    module: ModuleName
    symbol: Identifier
    node: Index | None = None

    finding = "missing-symbol"

    def arrange(self, setup: Setup) -> None:
        setup.workload_args.append(f"--import={self.module}:{self.symbol}")
        for node in setup.chosen(self.node):
            node.imports.append({"module": self.module, "symbol": self.symbol})

    def confirm(self, stage: Stage) -> str:
        def nodes_that_said(effect: str) -> set[int]:
            mine = {"module": self.module, "symbol": self.symbol}
            return {report.node for report in stage.reports(effect) if report.details == mine}

        if removed := nodes_that_said("symbol-removed"):
            return f"{self.module} has no {self.symbol} on {numbered('node', removed)}"
        if nodes_that_said("symbol-was-absent"):
            raise NotFired(f"{self.module} has no name {self.symbol} to remove")
        raise NotFired(f"the job never imported {self.module}; is it installed?")

    @classmethod
    def draw(cls, dice: Dice) -> Keys:
        taken = ((module, name) for module, names in dice.known.imports.items() for name in names)
        module, symbol = dice.pick(taken, "the job has no script that imports a name from a package")
        return {"node": dice.node(), "module": module, "symbol": symbol}
