from faultbox.faults.base import Stage, StepFault
from faultbox.faults.setup import Setup


class NanGradient(StepFault, tag="nan-gradient", kw_only=True, frozen=True):
    """One rank's gradients turn to NaN just before its optimizer uses them, as on a faulty GPU."""

    finding = "nan-loss"
    goes_on = True
    spoils_values = True

    def arrange(self, setup: Setup) -> None:
        setup.workload_args.append("--check-loss")

    def inject(self, stage: Stage) -> None:
        stage.order(self.rank, "spoil_gradients")

    def confirm(self, stage: Stage) -> str:
        count = self.reported(stage, "gradients-spoilt", "had no gradients")["count"]
        return f"{count} gradients of rank {self.rank} were NaN at {self.moment}"
