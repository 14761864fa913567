from faultbox.faults import Dice, Keys, KnownJob, Stage, Traces, require
from faultbox.faults.base import CallFault


class ReorderCollectives(CallFault, tag="reorder-collectives", kw_only=True, frozen=True):
    """A rank swaps one call with its next one. If they are in different process groups, the job can deadlock."""

    finding = "deadlock"
    action = "put_off"

    def confirm(self, stage: Stage) -> str:
        same_group = self.reported(stage, "reordered", "made no further call")["same_group"]
        return (
            f"rank {self.rank} put {self.moment} off until after a call in {'its' if same_group else 'another'} group"
        )

    @classmethod
    def draw_moment(cls, dice: Dice) -> Keys:
        known = dice.known
        has_stages = dice.job.workload == "pipeline" and known.fewest("send") > 0
        require(has_stages, "it deadlocks only calls in two groups, and nothing shows that the job has such a pair")
        dice.require_no_lasting_save()
        # Each step's second all_reduce is in the pipeline's group, and the barrier of all ranks follows it.
        return {"op": "all_reduce", "occurrence": 2 * dice.step()["step"]}

    def traces(self, known: KnownJob) -> Traces:
        return Traces()  # Every rank of the cycle waits for another.
