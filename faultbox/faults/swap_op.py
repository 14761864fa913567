from typing import Literal

from faultbox.faults import Dice, Keys, Stage
from faultbox.faults.base import OPS_WITH_TENSORS, CallFault
from faultbox.model.job import Invalid, Job


class SwapOp(CallFault, tag="swap-op", kw_only=True, frozen=True):
    """A rank calls another collective in place of the one that its peers call."""

    instead: Literal["barrier", "all_reduce", "broadcast", "all_gather"]

    finding = "collective-mismatch"
    spoils_values = True
    changes = OPS_WITH_TENSORS

    def check(self, job: Job) -> None:
        super().check(job)
        if self.instead == self.op:
            raise Invalid("instead", f"calling {self.op} instead of {self.op} is no fault")

    def inject(self, stage: Stage) -> None:
        stage.order(self.rank, "call_instead", op=self.instead)

    def confirm(self, stage: Stage) -> str:
        self.reported(stage, "op-swapped", "did not call the other op")
        return f"rank {self.rank} called {self.instead} in place of {self.moment}"

    @classmethod
    def draw(cls, dice: Dice) -> Keys:
        return super().draw(dice) | {"instead": dice.pick(OPS_WITH_TENSORS)}
