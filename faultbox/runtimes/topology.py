"""Addresses and names on a job's private networks."""

from collections.abc import Mapping

from faultbox.model.job import BLACKHOLE, CLUSTER, DEAD_ENDS, ISOLATED
from faultbox.node.messages import NicRequest, NodeRequest
from faultbox.runtimes.contract import Spec

# Gloo dials from the higher address to the lower. With the cluster above every other network, a wrong NIC is
# always the one that gets dialled; below them, it would often do no harm.
CLUSTER_PREFIX = "192.168.77"
_FIRST_HOST = 100  # Three digits for every node, so that addresses sort as text.
_DOCKER_BRIDGE = "172.17.0.1"  # On every host alike, so that a node which dials it reaches itself.


def shared_networks(spec: Spec) -> list[str]:
    """The cluster network first."""
    networks = (network for node in spec.nodes for _, network in node.nics if network not in DEAD_ENDS)
    return list(dict.fromkeys([CLUSTER, *networks]))


def default_prefixes(spec: Spec) -> dict[str, str]:
    return {
        network: CLUSTER_PREFIX if network == CLUSTER else f"172.{16 + number // 256}.{number % 256}"
        for number, network in enumerate(shared_networks(spec))
    }


def address(prefix: str, node: int) -> str:
    return f"{prefix}.{_FIRST_HOST + node}"


def cluster_interfaces(spec: Spec) -> list[str]:
    return [next(name for name, network in node.nics if network == CLUSTER) for node in spec.nodes]


def wired_nodes(spec: Spec, prefixes: Mapping[str, str]) -> list[NodeRequest]:
    """The `nodes` of a job request, given the first three bytes of each shared network's addresses."""
    segments = {network: number for number, network in enumerate(prefixes)}
    # c10d looks its clients up by their IPv4-mapped addresses, and warns if it finds no name.
    names = "".join(
        f"{mapped}{address(prefixes[CLUSTER], index)} node{index}{suffix}\n"
        for mapped, suffix in (("", ""), ("::ffff:", ".cluster"))
        for index in range(len(spec.nodes))
    )

    def nic(index: int, position: int, name: str, network: str) -> NicRequest:
        if network == ISOLATED:
            own = _DOCKER_BRIDGE if name == "docker0" else f"10.{position}.{index}.2"
        else:  # On a subnet that they think they share, nodes wait for an answer and get no error.
            own = address(f"10.{position}.255" if network == BLACKHOLE else prefixes[network], index)
        return NicRequest(name, f"{own}/24", segments.get(network))

    return [
        NodeRequest(
            index,
            nics=[nic(index, position, *pair) for position, pair in enumerate(node.nics)],
            hosts=f"127.0.0.1 localhost\n::1 localhost\n{names}",
            shm_mib=node.shm_mib,
            disk_mib=node.disk_mib,
        )
        for index, node in enumerate(spec.nodes)
    ]
