from faultbox.faults import Dice, Keys, KnownJob, Setup, Stage, Traces, require
from faultbox.faults.base import StepFault
from faultbox.node.protocol import DDP


class NanGradient(StepFault, tag="nan-gradient", kw_only=True, frozen=True):
    """One rank's gradients turn to NaN just before its optimizer uses them, as on a faulty GPU."""

    finding = "nan-loss"
    action = "spoil_gradients"
    goes_on = True
    spoils_values = True

    def arrange(self, setup: Setup) -> None:
        setup.workload_args.append("--check-loss")

    def confirm(self, stage: Stage) -> str:
        count = self.reported(stage, "gradients-spoilt", "had no gradients")["count"]
        return f"{count} gradients of rank {self.rank} were NaN at {self.moment}"

    @classmethod
    def draw(cls, dice: Dice) -> Keys:
        checks_its_loss = not dice.job.is_users_own and dice.job.workload != "pipeline"
        require(checks_its_loss, "nothing shows that the job stops for a loss that is not finite")
        return super().draw(dice)

    def traces(self, known: KnownJob) -> Traces:
        """Sharded parameters take the NaN to every rank before any looks at its loss."""
        return super().traces(known) if known.fewest(DDP) else Traces()
