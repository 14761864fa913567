"""Which of a node's addresses are tried, on networks that the test cluster does not have."""

import pytest

from faultbox.node.messages import NodeSurvey
from faultbox.runtimes.pipe.endpoints import candidates


def node(host, known_by=(), site_interface=None):
    addresses = {
        "lo": "127.0.0.1/8",
        "docker0": "172.17.0.1/16",
        "bmc": f"10.{host}.0.2/24",
        "eno1": f"10.100.{host}.5/24",  # Routed: each rack has its own subnet.
        "ib0": f"10.200.0.{host}/16",
    }
    nics = [{"name": name, "addresses": [address, "fe80::1/64"], "up": True} for name, address in addresses.items()]
    return NodeSurvey(interfaces=nics, known_by=known_by, site_interface=site_interface)


@pytest.mark.parametrize(
    ("known_by", "site_interface", "expected"),
    [
        ([], None, ["ib0"]),
        (["127.0.0.1"], None, ["ib0"]),
        (["10.100.1.5"], None, ["eno1", "ib0"]),
        (["10.100.1.5"], "ib", ["ib0", "eno1"]),
        (["10.100.1.5"], "=ib", ["eno1", "ib0"]),
        (["10.100.1.5"], "^docker,bmc", ["eno1", "ib0"]),
    ],
)
def test_only_addresses_that_could_be_the_nodes_are_tried_and_the_likeliest_first(known_by, site_interface, expected):
    found = candidates(node(1, known_by, site_interface), peer=node(2))

    assert [endpoint.interface for endpoint in found] == expected
