"""Judge a hang in which no rank is at fault, by what the nodes' interfaces and sockets show."""

from faultbox.detect.job.conclusions import conclude
from faultbox.detect.job.failures import Failure
from faultbox.detect.job.launch import JobLaunch
from faultbox.detect.job.processes import Machine
from faultbox.detect.rules.coded import CodedRule
from faultbox.detect.state.interfaces import addresses, parse_address, setting
from faultbox.detect.state.startup import owner
from faultbox.detect.state.waits import Waits
from faultbox.model.evidence import Connection, Interface
from faultbox.model.interface_names import INTERFACE_VARIABLE, is_named_by

LINK_DOWN = CodedRule("link-down", "network-failure", "Check that interface's cable, switch port and driver (`dmesg`).")
UNACKNOWLEDGED = CodedRule(
    "data-unacknowledged",
    "network-failure",
    "Test the path between those nodes with `ping` and `iperf3`, and look for a new firewall rule or a rate limit.",
)


def links_down(job: JobLaunch, waits: Waits) -> list[Failure]:
    if len(job.machines) < 2:
        return []
    down = [(machine, nic) for machine in job.machines for nic in machine.node.interfaces if _lost(machine, nic)]
    if not down:
        return []
    return [
        conclude(
            LINK_DOWN,
            "high",
            "The job's interface is down: " + ", ".join(f"{nic.name} on {machine}" for machine, nic in down) + ".",
            machines=[machine for machine, _ in down],
            waiting=waits.held_up,
            evidence=[
                machine.quote(f"{nic.name} is down", '"interfaces"', f'"{nic.name}"', '"up"') for machine, nic in down
            ],
            interface=down[0][1].name,
        )
    ]


def _lost(machine: Machine, nic: Interface) -> bool:
    """Most hosts have a port that is down. It matters only if the job was using it."""
    if nic.up:
        return False
    master = parse_address(machine.node.master_address)
    to_master = master is not None and any(master.ip in address.network for address in addresses(nic))
    settings = (setting(machine, variable) or "" for variable in INTERFACE_VARIABLE.values())
    return to_master or any(is_named_by(value, nic.name, in_full=True) for value in settings)


def stuck_connections(job: JobLaunch, waits: Waits) -> list[Failure]:
    stuck: list[tuple[Machine, Machine, Connection]] = []
    peers: dict[str, Machine | None] = {}
    for machine in job.machines:
        for connection in machine.node.connections:
            address = connection.remote.rpartition(":")[0].strip("[]").removeprefix("::ffff:")
            if address not in peers:
                peers[address] = owner(job.machines, address)
            if (peer := peers[address]) and peer is not machine:
                stuck.append((machine, peer, connection))
    if not stuck:
        return []
    stuck.sort(key=lambda link: (-link[2].retransmits, -link[2].unacknowledged_bytes))
    paths = {frozenset(link[:2]) for link in stuck}
    # One broken path has two ends, and either may be at fault. Several that meet at one node point to it.
    common = frozenset.intersection(*paths) if len(paths) > 1 else frozenset()
    throttled = [end for end in frozenset.intersection(*paths) if any(nic.throttled for nic in end.node.interfaces)]
    limits = [throttled[0].quote("a rate limit held packets back", '"interfaces"')] if len(throttled) == 1 else []
    common = frozenset(throttled) if limits else common
    sender, receiver, worst = stuck[0]
    between = f"{next(iter(common))} and the other nodes" if common else f"{sender} and {receiver}"
    return [
        conclude(
            UNACKNOWLEDGED,
            "high" if worst.retransmits else "medium",
            f"The ranks wait for data that is not getting through between {between}.",
            basis="deduced",
            machines=common,
            waiting=waits.held_up,
            evidence=[
                machine.quote(
                    f"{link.local} to {link.remote}: {link.unacknowledged_bytes} bytes unacknowledged, "
                    f"{link.retransmits} retransmissions",
                    '"connections"',
                    link.remote,
                )
                for machine, _, link in stuck[:4]
            ]
            + limits,
        )
    ]
