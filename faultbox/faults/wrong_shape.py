from typing import Annotated

from msgspec import Meta

from faultbox.faults import Stage
from faultbox.faults.base import OPS_WITH_TENSORS, CallFault


class WrongShape(CallFault, tag="wrong-shape", kw_only=True, frozen=True):
    """A rank calls a collective with tensors that are `scale` times as long as those of its peers."""

    scale: Annotated[int, Meta(ge=2, le=64)] = 2

    finding = "collective-mismatch"
    spoils_values = True
    changes = OPS_WITH_TENSORS

    def inject(self, stage: Stage) -> None:
        stage.order(self.rank, "change_tensors", scale=self.scale, dtype=None)

    def confirm(self, stage: Stage) -> str:
        change = self.reported(stage, "tensor-changed", f"passes no tensor to {self.op}")["change"]
        return f"on rank {self.rank}, at {self.moment}, {change}"
