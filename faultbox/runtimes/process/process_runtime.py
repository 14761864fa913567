"""Give each forked node an address on loopback."""

from faultbox.gpu import shared_memory
from faultbox.node.messages import NodeRequest
from faultbox.runtimes import topology
from faultbox.runtimes.contract import Spec
from faultbox.runtimes.forking import ForkingRuntime


class Processes(ForkingRuntime):
    def free_shm_mib(self) -> int:
        return shared_memory.free_mib()

    def capacity(self, spec: Spec) -> int:
        return max(1, min(super().capacity(spec), self.free_shm_mib() // max(1, spec.shm_needed_mib)))

    def _layout(self, spec: Spec) -> tuple[list[NodeRequest], list[str], list[str]]:
        nodes = range(len(spec.nodes))
        addresses = [topology.address("127.0.0", node) if node else "127.0.0.1" for node in nodes]
        return [NodeRequest(node) for node in nodes], addresses, ["lo"] * len(nodes)
