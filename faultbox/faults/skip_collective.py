from typing import Literal

from faultbox.faults import Dice, Keys, KnownJob, Stage, Traces
from faultbox.faults.base import CallFault, traces_of_a_skip
from faultbox.node.protocol import BACKWARD


class SkipCollective(CallFault, tag="skip-collective", kw_only=True, frozen=True):
    """A rank skips one collective call, and then either continues or exits 0."""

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

    def traces(self, known: KnownJob) -> Traces:
        op = self.op or ""
        before_gradients = op == "all_reduce" and known.follows(op, BACKWARD)
        return traces_of_a_skip(
            self.rank,
            has_a_precedent=known.has_a_precedent(op, self.occurrence),
            has_a_majority=known.has_a_majority(op),
            meets_its_like=self.then == "continue" and (known.follows(op, op) or before_gradients),
        )
