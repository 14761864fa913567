import signal

from faultbox.faults import Dice, Keys, RankFault, Stage


class KillRank(RankFault, tag="kill-rank", kw_only=True, frozen=True):
    """A rank gets SIGKILL, as from the kernel's out-of-memory killer."""

    finding = "rank-killed"

    def inject(self, stage: Stage) -> None:
        self.send(stage, signal.SIGKILL)

    def confirm(self, stage: Stage) -> str:
        return self.died_of(stage, signal.SIGKILL)

    @classmethod
    def draw_moment(cls, dice: Dice) -> Keys:
        return dice.pick((dice.moment, dice.save))()
