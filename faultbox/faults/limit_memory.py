from typing import Annotated

from msgspec import Meta

from faultbox.faults import RankFault, Stage


class LimitMemory(RankFault, tag="limit-memory", kw_only=True, frozen=True):
    """A rank leaks tensors until it hits an address-space limit, which is set `spare_mib` above its current use."""

    spare_mib: Annotated[int, Meta(ge=16, le=4096)] = 64

    finding = "rank-killed"

    def inject(self, stage: Stage) -> None:
        stage.order(self.rank, "leak_host_memory", limit_mib=self.spare_mib)

    def confirm(self, stage: Stage) -> str:
        kept = self.reported(stage, "allocation-refused", "met no memory limit")["kept_mib"]
        return f"rank {self.rank} was refused host memory after leaking {kept} MiB at {self.moment}"
