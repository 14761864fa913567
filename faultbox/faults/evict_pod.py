import contextlib
from typing import ClassVar

from faultbox.faults import Need, NotFired, Stage
from faultbox.faults.base import NodeFault
from faultbox.faults.preempt_node import await_shutdown
from faultbox.plumbing.errors import HarnessError


class EvictPod(NodeFault, tag="evict-pod", kw_only=True, frozen=True):
    """A node's pod is evicted through the API, as by `kubectl drain`. Its launcher gets SIGTERM."""

    finding = "interrupted"
    needs = frozenset({Need.POD})
    example: ClassVar = {"node": 1, "step": 3}

    def inject(self, stage: Stage) -> None:
        if (launcher := stage.call(self.node, "launcher_pid")) is None:
            raise NotFired(f"the launcher of node {self.node} had ended already")
        stage.platform_at(self.node).evict(self.node, launcher)
        with contextlib.suppress(HarnessError):  # The whole pod goes at the end of its grace period.
            await_shutdown(stage, self.node)

    def confirm(self, stage: Stage) -> str:
        if (pod := stage.pods[self.node]).reason != "EvictionByEvictionAPI":
            raise NotFired(f"Kubernetes does not say that pod {pod.name} was evicted: {pod.account}")
        return f"pod {pod.name} was evicted at {self.moment}"
