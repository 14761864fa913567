from faultbox.faults import Dice, Keys, KnownJob, RankFault, Stage, Traces, require
from faultbox.faults.base import traces_of_a_skip
from faultbox.node.protocol import END_OF_DATA


class ShortData(RankFault, tag="short-data", kw_only=True, frozen=True):
    """One rank has less data: its DataLoader has no batch after this step, so it leaves the loop early."""

    finding = "skipped-collective"
    action = "end_data"

    def confirm(self, stage: Stage) -> str:
        self.reported(stage, "data-ended", "asked no DataLoader for another batch")
        return f"the data of rank {self.rank} ended after {self.moment}"

    @classmethod
    def draw_moment(cls, dice: Dice) -> Keys:
        dice.require_peers(in_every_step=True)
        dice.require_no_lasting_save()  # The rank may save its half-trained model as the final one.
        require(dice.known.fewest(END_OF_DATA), "the job runs no DataLoader to its end")
        # In a job of several epochs, a step may be an epoch's last, where the data would have ended anyway.
        return dice.step() if dice.known.most(END_OF_DATA) == 1 else {"step": 1}

    def traces(self, known: KnownJob) -> Traces:
        """The rank goes on to what follows the epoch, or to the next one."""
        is_only_epoch = known.most(END_OF_DATA) == 1
        if not is_only_epoch and known.job.world_size == 2:  # Its peer's skip of a first call would look the same.
            return Traces(looks_like="collective-mismatch")
        return traces_of_a_skip(
            self.rank,
            has_a_precedent=is_only_epoch,
            has_a_majority=known.job.world_size > 2,
            meets_its_like=not is_only_epoch or known.follows(END_OF_DATA, "all_reduce"),
        )
