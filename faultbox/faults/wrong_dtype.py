from typing import Literal

from faultbox.faults import Stage
from faultbox.faults.base import OPS_WITH_TENSORS, CallFault


class WrongDtype(CallFault, tag="wrong-dtype", kw_only=True, frozen=True):
    """A rank calls a collective with tensors of a different dtype than its peers use."""

    dtype: Literal["float16", "bfloat16", "float32", "float64", "int32", "int64"] = "float64"

    finding = "collective-mismatch"
    spoils_values = True
    changes = OPS_WITH_TENSORS

    def inject(self, stage: Stage) -> None:
        stage.order(self.rank, "change_tensors", scale=1, dtype=self.dtype)

    def confirm(self, stage: Stage) -> str:
        change = self.reported(stage, "tensor-changed", f"passes {self.op} no tensor that is not {self.dtype}")[
            "change"
        ]
        return f"on rank {self.rank}, at {self.moment}, {change}"
