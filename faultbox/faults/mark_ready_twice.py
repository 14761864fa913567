from faultbox.faults import Dice, Keys, RankFault, Stage


class MarkReadyTwice(RankFault, tag="mark-ready-twice", kw_only=True, frozen=True):
    """A rank's DDP model starts to run one layer twice under reentrant checkpointing, which DDP does not allow."""

    finding = "ddp-misuse"
    action = "checkpoint_a_layer_twice"
    goes_on = True

    def confirm(self, stage: Stage) -> str:
        layer = self.reported(stage, "layer-run-twice", "ran no DistributedDataParallel model again")["layer"]
        return f"rank {self.rank} ran the layer {layer!r} in two checkpoints after {self.moment}"

    @classmethod
    def draw_moment(cls, dice: Dice) -> Keys:
        dice.require_strict_ddp()
        return dice.step()
