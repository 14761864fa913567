from faultbox.faults import Fault, Need, NotFired, Setup, Stage
from faultbox.faults.base import need_torchrun
from faultbox.faults.stage import joining_with
from faultbox.model.job import Index, Invalid, Job


class ShareGpu(Fault, tag="share-gpu", kw_only=True, frozen=True):
    """Every rank of a node is told that it is local rank 0, so all take the same GPU. NCCL refuses that."""

    node: Index = 0

    finding = "duplicate-gpu"
    needs = frozenset({Need.CUDA, Need.NCCL})

    def check(self, job: Job) -> None:
        super().check(job)
        need_torchrun(self, job)
        if job.ranks_per_node == 1:
            raise Invalid("node", "a node with one rank has nobody to share its GPU with")

    def arrange(self, setup: Setup) -> None:
        setup.nodes[self.node].one_gpu_for_all = True
        setup.set_in_ranks(self.node, "LOCAL_RANK", "0")

    def confirm(self, stage: Stage) -> str:
        ranks = joining_with(stage, self.node)
        places = {(env.get("LOCAL_RANK"), env.get("NCCL_HOSTID")) for env in ranks}
        if len(ranks) < 2 or len(places) > 1:
            raise NotFired(f"the ranks of node {self.node} did not all join the job on one device")
        return f"{len(ranks)} ranks of node {self.node} joined the job on device 0"
