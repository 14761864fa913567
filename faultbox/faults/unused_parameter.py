from collections.abc import Sequence

from faultbox.faults import Dice, Keys, MidRunFault, NotFired, Stage
from faultbox.model.job import Index, Job
from faultbox.plumbing.text import numbered


class UnusedParameter(MidRunFault, tag="unused-parameter", kw_only=True, frozen=True):
    """The last parameter of a DDP model stops contributing to the loss, on every rank unless you give `rank`."""

    rank: Index | None = None

    finding = "unused-parameters"

    def culprits(self, job: Job) -> Sequence[int]:
        return range(job.world_size) if self.rank is None else [self.rank]

    def inject(self, stage: Stage) -> None:
        for rank in self.culprits(stage.job):
            stage.order(rank, "leave_parameter_unused")

    def confirm(self, stage: Stage) -> str:
        reports = stage.reports("parameter-unused")
        if not reports:
            raise NotFired("the job has no DistributedDataParallel model")
        ranks = numbered("rank", (report.rank for report in reports if report.rank is not None))
        return f"{reports[0].details['parameter']} gets no gradient on {ranks} after {self.moment}"

    @classmethod
    def draw(cls, dice: Dice) -> Keys:
        dice.require_strict_ddp()
        dice.require_no_lasting_save()  # One step is taken without the parameter.
        # DDP complains in the forward pass that follows the one without the parameter.
        return dice.step(followed_by=2)
