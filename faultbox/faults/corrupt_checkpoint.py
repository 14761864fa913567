from typing import Literal

from faultbox.faults import Dice, Keys, NotDrawn, RankFault, Stage
from faultbox.model.job import Index, Invalid, Job
from faultbox.node import protocol


class CorruptCheckpoint(RankFault, tag="corrupt-checkpoint", kw_only=True, frozen=True):
    """A rank's checkpoint is truncated, emptied or half zeroed after its save number `occurrence`."""

    rank: Index = 0
    how: Literal["cut", "zeroed", "emptied"] = "cut"

    finding = "checkpoint-corrupt"
    hangs_peers = False  # Nothing goes wrong until the file is read.

    @property
    def point(self) -> str:
        return protocol.point(protocol.SAVED, self.occurrence)

    @property
    def moment(self) -> str:
        return f"the end of save {self.occurrence}"

    def check(self, job: Job) -> None:
        if self.step is not None or self.op is not None:
            raise Invalid("step", f"{self.type()} follows a save: give `occurrence`, and no `step` or `op`")
        job.check_rank(self.rank)
        self.check_attempt(job)

    def inject(self, stage: Stage) -> None:
        stage.order(self.rank, "damage_file", how=self.how)

    def confirm(self, stage: Stage) -> str:
        file = self.reported(stage, "file-damaged", "wrote no file that could be damaged")
        where = "" if self.how == "emptied" else " from its middle on"
        return f"{file['name']}, of {file['size']} bytes, was {self.how}{where}"

    @classmethod
    def draw(cls, dice: Dice) -> Keys:
        raise NotDrawn("it hurts only after a second fault, and a correct job need not get over both")
