from typing import Annotated

from msgspec import Meta

from faultbox.faults import Dice, Fault, Keys, Need, NotFired, Setup, Stage, require
from faultbox.model.job import Index


class ShrinkShm(Fault, tag="shrink-shm", kw_only=True, frozen=True):
    """A node's `/dev/shm` holds only `size_mib`, too little for NCCL or a built-in workload's DataLoader workers."""

    node: Index = 0
    size_mib: Annotated[int, Meta(ge=1, le=1024)] = 1

    finding = "shm-exhausted"
    needs = frozenset({Need.OWN_MOUNTS})

    def arrange(self, setup: Setup) -> None:
        setup.nodes[self.node].shm_mib = self.size_mib
        setup.workload_args.append("--loader-workers=1")

    def inject(self, stage: Stage) -> str:
        size = stage.call(self.node, "space", path="/dev/shm")["total"]
        if size > self.size_mib << 20:
            raise NotFired(f"/dev/shm on node {self.node} holds {size >> 20} MiB")
        return f"/dev/shm on node {self.node} holds {size >> 20} MiB"

    @classmethod
    def draw(cls, dice: Dice) -> Keys:
        offers = dice.known.offers
        # Real GPUs may reach each other without it.
        nccl_uses_it = Need.NCCL in offers and Need.REAL_GPU not in offers and dice.job.ranks_per_node > 1
        require(nccl_uses_it or not dice.job.is_users_own, "nothing shows that the job needs shared memory")
        return super().draw(dice)
