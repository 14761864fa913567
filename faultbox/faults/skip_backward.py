from faultbox.faults import Dice, Keys, KnownJob, Stage, Traces, require
from faultbox.faults.base import StepFault, traces_of_a_skip
from faultbox.model.job import Invalid, Job
from faultbox.node import protocol


class SkipBackward(StepFault, tag="skip-backward", kw_only=True, frozen=True):
    """A rank leaves out the backward pass of one step, and with it DDP's or FSDP's own gradient collective."""

    finding = "skipped-collective"
    action = "skip_backward"
    goes_on = True

    @property
    def point(self) -> str:
        return protocol.point(protocol.BACKWARD, self.step or 1)

    @property
    def moment(self) -> str:
        return f"the backward pass of step {self.step}"

    def check(self, job: Job) -> None:
        if job.world_size == 1:
            raise Invalid("rank", f"{self.type()} is no fault in a job of one rank")
        super().check(job)

    def confirm(self, stage: Stage) -> str:
        self.reported(stage, "skipped", "did not skip its backward pass")
        return f"rank {self.rank} skipped {self.moment}"

    @classmethod
    def draw_moment(cls, dice: Dice) -> Keys:
        require(dice.known.exchanges_gradients, "neither DDP nor FSDP exchanges the job's gradients")
        dice.require_no_lasting_save()
        return dice.step()

    def traces(self, known: KnownJob) -> Traces:
        return traces_of_a_skip(
            self.rank,
            has_a_precedent=self.step != 1 and known.has_even_steps,
            has_a_majority=known.job.world_size > 2,
            meets_its_like=known.follows(protocol.BACKWARD, "all_reduce"),
        )
