from faultbox.faults import Dice, Fault, Keys, NotFired, Setup, Stage, require
from faultbox.model.job import Index
from faultbox.plumbing.errors import Skip


class BreakCompiler(Fault, tag="break-compiler", kw_only=True, frozen=True):
    """A node's C and C++ compilers find no system headers, so an extension that the job builds there fails."""

    node: Index = 0

    finding = "build-failed"

    def arrange(self, setup: Setup) -> None:
        setup.workload_args.append("--build-extension")

    def inject(self, stage: Stage) -> None:
        if not stage.call(self.node, "hide_system_headers"):
            raise Skip("it needs a C compiler on the nodes; use an image that has one, or --runtime namespaces")

    def confirm(self, stage: Stage) -> str:
        if not (count := stage.call(self.node, "failed_compilations")):
            raise NotFired(f"no compiler failed on node {self.node}")
        return f"a compiler on node {self.node} failed for want of headers, {count} times"

    @classmethod
    def draw(cls, dice: Dice) -> Keys:
        require(not dice.job.is_users_own, "nothing shows that the job compiles anything")
        return super().draw(dice)
