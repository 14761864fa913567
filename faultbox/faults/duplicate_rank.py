from faultbox.faults import Dice, Fault, Keys, NotFired, Setup, Stage
from faultbox.model.job import Index, Invalid, Job


class DuplicateRank(Fault, tag="duplicate-rank", kw_only=True, frozen=True):
    """A rank is told that its number is `same_as`, so two processes claim that rank and its own is missing."""

    rank: Index
    same_as: Index

    finding = "duplicate-rank"

    def check(self, job: Job) -> None:
        super().check(job)
        job.check_rank(self.same_as, "same_as")
        if self.rank == self.same_as:
            raise Invalid("same_as", "`same_as` must be another rank")

    def arrange(self, setup: Setup) -> None:
        setup.nodes[setup.job.node_of(self.rank)].rank_env.setdefault(self.rank, {})["RANK"] = str(self.same_as)
        setup.hangs_in_init = True

    def confirm(self, stage: Stage) -> str:
        claims = {one.rank for one in stage.reports("joining") if one.details["env"].get("RANK") == str(self.same_as)}
        if len(claims) < 2:
            raise NotFired(f"two processes did not both join as rank {self.same_as}")
        return f"the process that was started as rank {self.rank} joined as rank {self.same_as} too"

    @classmethod
    def draw(cls, dice: Dice) -> Keys:
        dice.require_peers()
        dice.require_launch_by()
        return {"rank": dice.rank(), "same_as": dice.rank()}
