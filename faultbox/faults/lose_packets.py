from typing import Annotated

from msgspec import Meta

from faultbox.faults import Dice, Keys, NotFired, Stage
from faultbox.faults.base import DegradedLink
from faultbox.model.job import Seconds


class LosePackets(DegradedLink, tag="lose-packets", kw_only=True, frozen=True):
    """A random `percent` of the packets to a node is lost. `timeout` sets the collectives' timeout from then on."""

    percent: Annotated[int, Meta(ge=1, le=100)]
    timeout: Seconds | None = None

    finding = "network-failure"

    def peer_timeout(self, brisk: float) -> float | None:
        return self.timeout

    def inject(self, stage: Stage) -> None:
        stage.call(self.node, "drop_packets", sources=self.peers(stage), percent=self.percent)

    def confirm(self, stage: Stage) -> str:
        lost = stage.call(self.node, "packets_dropped")
        if not lost:
            raise NotFired(f"no packet to node {self.node} was lost")
        return f"{lost} packets to node {self.node} were lost"

    def heal(self, stage: Stage) -> None:
        stage.call(self.node, "drop_no_packets")

    @classmethod
    def draw(cls, dice: Dice) -> Keys:
        return super().draw(dice) | {"percent": dice.pick((90, 95, 99))}
