import builtins

from faultbox.faults import RankFault, Stage
from faultbox.model.job import Invalid, Job


class RaiseException(RankFault, tag="raise-exception", kw_only=True, frozen=True):
    """The job's own code raises one of Python's built-in exceptions in one rank."""

    error: str = "ValueError"
    message: str = "the loss is not finite"

    finding = "user-exception"

    def check(self, job: Job) -> None:
        super().check(job)
        error = getattr(builtins, self.error, None)
        if not (isinstance(error, type) and issubclass(error, Exception)):
            raise Invalid("error", f"{self.error!r} is not a built-in exception, such as ValueError")

    def inject(self, stage: Stage) -> None:
        stage.order(self.rank, "raise_error", error=self.error, message=self.message)

    def confirm(self, stage: Stage) -> str:
        self.reported(stage, "raised", "did not raise")
        return f"rank {self.rank} raised {self.error} at {self.moment}"
