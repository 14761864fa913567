"""Find where each node can be reached. Real nodes have several interfaces, and some lead nowhere."""

from collections.abc import Sequence
from ipaddress import IPv4Interface
from typing import NamedTuple

from faultbox.model.interface_names import is_named_by
from faultbox.node.messages import NodeSurvey
from faultbox.plumbing.errors import HarnessError
from faultbox.runtimes import topology
from faultbox.runtimes.pipe.node_pipe import NodePipe

_DIAL_SECONDS = 3


class Endpoint(NamedTuple):
    address: str
    interface: str


def find_endpoints(pipes: Sequence[NodePipe]) -> list[Endpoint]:
    """For each node, the first of its likely addresses at which the next node's call arrives."""
    endpoints = []
    for index, pipe in enumerate(pipes):
        others = (*pipes[index + 1 :], *pipes[:index])
        peer = next((peer for peer in others if peer.survey.network != pipe.survey.network), None)
        if peer is None:  # One host has them all.
            endpoints.append(Endpoint(topology.address("127.0.0", index) if index else "127.0.0.1", "lo"))
            continue
        likely = candidates(pipe.survey, peer.survey)
        found = next((endpoint for endpoint in likely if _reaches(peer, pipe, endpoint.address)), None)
        if found is None:
            tried = ", ".join(f"{interface} {address}" for address, interface in likely) or "it has none in common"
            raise HarnessError(f"node {peer.node} cannot reach node {pipe.node} at any IPv4 address ({tried})")
        endpoints.append(found)
    return endpoints


def candidates(node: NodeSurvey, peer: NodeSurvey) -> list[Endpoint]:
    """The site's choice, then what the node is known by, then any address on one of the peer's subnets.

    No other is dialled: the peer's default route would take the call to some stranger.
    """
    peers = [own for own, _ in _addresses(peer)]
    ranked = []
    for own, name in _addresses(node):
        merits = (
            is_named_by(node.site_interface or "", name),
            str(own.ip) in node.known_by,
            any(own.ip in other.network for other in peers),
        )
        if any(merits) and all(own.ip != other.ip for other in peers):
            ranked.append((merits, Endpoint(str(own.ip), name)))
    return [endpoint for _, endpoint in sorted(ranked, key=lambda entry: entry[0], reverse=True)]


def _addresses(node: NodeSurvey) -> list[tuple[IPv4Interface, str]]:
    nics = (nic for nic in node.interfaces if nic["up"])
    return [(IPv4Interface(text), nic["name"]) for nic in nics for text in nic["addresses"] if ":" not in text]


def _reaches(source: NodePipe, target: NodePipe, address: str) -> bool:
    port = target.call("listen", address=address)
    source.call("dial", address=address, port=port, seconds=_DIAL_SECONDS)
    return bool(target.call("was_dialled"))
