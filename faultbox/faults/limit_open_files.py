from faultbox.faults import Dice, Keys, RankFault, Setup, Stage, require


class LimitOpenFiles(RankFault, tag="limit-open-files", kw_only=True, frozen=True):
    """A rank has as many files open as its limit allows, as after a slow leak. Its next file or socket is refused."""

    finding = "resource-limit"
    action = "use_up_descriptors"
    goes_on = True

    def arrange(self, setup: Setup) -> None:
        super().arrange(setup)
        setup.workload_args.append("--log-file")

    def confirm(self, stage: Stage) -> str:
        limit = self.reported(stage, "descriptors-used-up", "could still open files")["limit"]
        return f"rank {self.rank} had reached its limit of {limit} open files at {self.moment}"

    @classmethod
    def draw(cls, dice: Dice) -> Keys:
        if dice.job.is_users_own:  # The only files that it is known to open are its checkpoints.
            require(dice.known.steps, "the job takes no optimizer step")
            return {"rank": dice.saver(), "step": 1}
        return super().draw(dice)
