from typing import Literal

from faultbox.faults.base import CallFault, Stage
from faultbox.faults.drawing import Dice, Keys


class SkipCollective(CallFault, tag="skip-collective", kw_only=True, frozen=True):
    """A rank leaves one call out, and then goes on or exits 0."""

    then: Literal["continue", "exit"] = "continue"

    finding = "skipped-collective"

    def inject(self, stage: Stage) -> None:
        stage.order(self.rank, "skip", then=self.then)

    def confirm(self, stage: Stage) -> str:
        self.reported(stage, "skipped", "did not skip the call")
        return f"rank {self.rank} skipped {self.moment}"

    @classmethod
    def draw(cls, dice: Dice) -> Keys:
        return super().draw(dice) | {"then": dice.pick(("continue", "continue", "exit"))}
