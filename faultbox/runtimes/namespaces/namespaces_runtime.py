"""Give each forked node its own network, mounts and host name."""

from faultbox.model.needs import ISOLATION
from faultbox.node.messages import NodeRequest
from faultbox.plumbing.errors import HarnessError, InputError
from faultbox.runtimes import topology
from faultbox.runtimes.contract import ONE_NODE, Settings, Spec
from faultbox.runtimes.forking import ForkingRuntime
from faultbox.runtimes.namespaces import refusals


class Namespaces(ForkingRuntime):
    offers = ISOLATION

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        try:
            with self.start(Spec(ONE_NODE, warm=False)):
                pass
        except HarnessError as error:
            refusal = f"this machine does not let faultbox make namespaces ({error})"
            raise InputError(f"{refusal}; to allow them, {refusals.remedy()}") from None
        finally:
            self._servers.discard(lambda kind: True)

    def _layout(self, spec: Spec) -> tuple[list[NodeRequest], list[str], list[str]]:
        addresses = [topology.address(topology.CLUSTER_PREFIX, node) for node in range(len(spec.nodes))]
        nodes = topology.wired_nodes(spec, topology.default_prefixes(spec))
        return nodes, addresses, topology.cluster_interfaces(spec)
