from typing import Annotated, ClassVar

from msgspec import Meta

from faultbox.faults import KnownJob, Need, NotFired, RankFault, Setup, Stage, Traces, WayBack
from faultbox.model.pods import OUT_OF_MEMORY


class ExceedPodMemory(RankFault, tag="exceed-pod-memory", kw_only=True, frozen=True):
    """A rank's container has a memory limit of `limit_mib`, and the rank leaks until the kernel kills it."""

    limit_mib: Annotated[int, Meta(ge=256, le=1 << 18)] = 2048

    finding = "rank-killed"
    hangs_peers = False  # Filling a large limit takes minutes, and its peers must not give up meanwhile.
    needs = frozenset({Need.POD})
    example: ClassVar = {"rank": 3, "step": 3}
    goes_on = True

    def arrange(self, setup: Setup) -> None:
        super().arrange(setup)
        setup.nodes[setup.job.node_of(self.rank)].memory_mib = self.limit_mib

    def inject(self, stage: Stage) -> None:
        stage.platform_at(stage.job.node_of(self.rank))
        stage.order(self.rank, "fill_memory", most_mib=self.limit_mib)

    def confirm(self, stage: Stage) -> str:
        pod = stage.pods[stage.job.node_of(self.rank)]
        if not any(one.ended and one.ended.reason == OUT_OF_MEMORY for one in pod.containers):
            raise NotFired(f"Kubernetes does not say that pod {pod.name} ran out of memory: {pod.account}")
        return f"pod {pod.name} met its limit of {self.limit_mib} MiB after {self.moment}, and the kernel killed in it"

    def traces(self, known: KnownJob) -> Traces:
        """The kernel may kill every process in the container."""
        return Traces(nodes=[known.job.node_of(self.rank)])

    @property
    def way_back(self) -> WayBack | None:
        return None  # The pod is not started again.
