from typing import Annotated

from msgspec import Meta

from faultbox.faults import Dice, Keys, Need, NotFired, Setup, Stage, require
from faultbox.faults.base import NodeFault
from faultbox.model.job import Invalid, Job


class FillDisk(NodeFault, tag="fill-disk", kw_only=True, frozen=True):
    """A node's working folder is on a disk of `size_mib`, which is full from the start or from a given step or call.

    A built-in workload is made to save checkpoints, so that it runs into the full disk.
    """

    size_mib: Annotated[int, Meta(ge=1, le=4096)] = 64

    finding = "disk-full"
    hangs_peers = False  # Nothing goes wrong until the job next writes.
    needs = frozenset({Need.OWN_MOUNTS})
    goes_on = True

    @property
    def waits_for_a_moment(self) -> bool:
        return (self.step, self.op, self.during) != (None, None, None)

    def check(self, job: Job) -> None:
        super().check(job)
        if job.batch is not None and job.nodes > 1:
            raise Invalid("type", f"{self.type()} fills one node's own disk, and a batch job's nodes share theirs")

    def arrange(self, setup: Setup) -> None:
        super().arrange(setup)
        setup.nodes[self.node].disk_mib = self.size_mib
        setup.workload_args.append("--checkpoint")

    def inject(self, stage: Stage) -> str:
        stage.call(self.node, "fill_working_folder", limit=self.size_mib << 20)
        if free := stage.call(self.node, "space")["free"]:
            raise NotFired(f"the working folder of node {self.node} still has {free} bytes free")
        when = f" from {self.moment} on" if self.waits_for_a_moment else ""
        return f"the working folder of node {self.node} has no space left{when}"

    @classmethod
    def draw(cls, dice: Dice) -> Keys:
        job = dice.job
        require(job.batch is None or job.nodes == 1, "the nodes of a batch job share their working folder")
        if job.is_users_own:  # Nothing shows when it saves.
            require(not job.shared, "the job may save only to its `shared` folders, which stay as they are")
            return {"node": job.node_of(dice.saver())}
        return super().draw(dice) if dice.pick((True, False)) else {"node": dice.node()}
