"""Judge a job whose ranks never met, by comparing what each node was told."""

import re
from collections import Counter
from collections.abc import Sequence

from faultbox.detect.job.conclusions import conclude, named
from faultbox.detect.job.failures import Failure
from faultbox.detect.job.launch import JobLaunch
from faultbox.detect.job.processes import Machine
from faultbox.detect.rules.coded import CodedRule
from faultbox.detect.state.interfaces import addresses, parse_address

WRONG_MASTER = CodedRule(
    "master-differs",
    "rendezvous-unreachable",
    "Give every node the same --master-addr and --master-port (or --rdzv-endpoint): an address of the first node.",
)
MASTER_SILENT = CodedRule(
    "master-silent",
    "rendezvous-unreachable",
    "Packets to that port get no answer. Check the firewall and the security groups between the nodes.",
)
NEVER_STARTED = CodedRule(
    "node-never-started", "missing-ranks", "Start the launcher on every node that the job counts on."
)
SIZES_DIFFER = CodedRule("world-size-differs", "missing-ranks", "Give every node the same --nnodes, or WORLD_SIZE.")
TOO_FEW = CodedRule(
    "too-few-joined",
    "missing-ranks",
    "Start as many ranks as the world size says. If other nodes did run, add their evidence.",
)


def failed_startup(job: JobLaunch) -> list[Failure]:
    if job.communicated():
        return []
    started = [machine for machine in job.machines if machine.node.launcher or machine.node.ranks]
    found = [*_never_started(job, started), *_wrong_master(started), *_sizes_differ(job, started)]
    has_met = any(member.calls for member in job.members.values())  # NCCL takes no call before that.
    if found or has_met:
        return found
    return _master_silent(started) or _too_few(job, started)


def owner(machines: Sequence[Machine], address: str | None) -> Machine | None:
    """The one node that has this address."""
    wanted = parse_address(address)
    owners = [
        machine
        for machine in machines
        if wanted and any(own.ip == wanted.ip for nic in machine.node.interfaces for own in addresses(nic))
    ]
    return owners[0] if len(owners) == 1 else None


def _names(machines: Sequence[Machine]) -> str:
    return ", ".join(map(str, machines))


def _never_started(job: JobLaunch, started: list[Machine]) -> list[Failure]:
    idle = [machine for machine in job.machines if machine not in started]
    if not idle or not started:
        return []
    return [
        conclude(
            NEVER_STARTED,
            "high",
            f"Nothing was started on {_names(idle)}, and the other nodes waited for it.",
            machines=idle,
            waiting=job.members.values(),
            evidence=[machine.quote("no launcher ran on this node", '"launcher"') for machine in idle],
        )
    ]


def _wrong_master(machines: list[Machine]) -> list[Failure]:
    told = [machine for machine in machines if machine.node.master_address]
    if len(told) < 2:
        return []
    told.sort(key=lambda machine: machine.node.node or 0)
    targets = {machine: _target(machines, machine) for machine in told}
    votes = Counter(target for target in targets.values() if target)
    if len({machine.node.master_address for machine in told}) == 1:
        master, wrong = told[0], []
    elif votes:
        master = max(votes, key=lambda target: (votes[target], target is told[0]))
        wrong = [machine for machine in told if targets[machine] is not master]
    else:
        return []
    ports = Counter(machine.node.master_port for machine in told if machine.node.master_port)
    port = max(ports, key=lambda port: (ports[port], port == master.node.master_port), default=None)
    wrong += [machine for machine in told if machine not in wrong and machine.node.master_port not in (port, None)]
    if not wrong:
        return []
    first = wrong[0].node
    right = next((machine for machine in told if machine not in wrong), master)
    return [
        conclude(
            WRONG_MASTER,
            "high",
            f"{_names(wrong)} looked for the master at {_endpoint(wrong[0])}, but it is at {_endpoint(right)}.",
            machines=wrong,
            evidence=[one.quote(f"master: {_endpoint(one)}", '"master_address"') for one in (*wrong, right)],
            address=first.master_address,
            port=first.master_port,
        )
    ]


def _target(machines: list[Machine], machine: Machine) -> Machine | None:
    address = parse_address(machine.node.master_address)
    return machine if address and address.is_loopback else owner(machines, machine.node.master_address)


def _endpoint(machine: Machine) -> str:
    return f"{machine.node.master_address}:{machine.node.master_port}"


def _master_silent(machines: list[Machine]) -> list[Failure]:
    dialling = [
        machine
        for machine in machines
        if any(link.remote == _endpoint(machine) and link.retransmits for link in machine.node.connections)
    ]
    if not dialling:
        return []
    return [
        conclude(
            MASTER_SILENT,
            "medium",
            f"{_names(dialling)} got no answer from the master at {_endpoint(dialling[0])}.",
            machines=dialling,
            evidence=[one.quote(f"unanswered packets to {_endpoint(one)}", '"connections"') for one in dialling],
            address=dialling[0].node.master_address,
            port=dialling[0].node.master_port,
        )
    ]


def _world_size(machine: Machine) -> int | None:
    """As the ranks saw it, since a wrapper script may set it, or else as the launcher did."""
    last = max((rank.attempt for rank in machine.node.ranks), default=0)
    told = (rank.env.get("WORLD_SIZE", "") for rank in machine.node.ranks if rank.attempt == last)
    sizes = (int(size) for size in told if re.fullmatch(r"[0-9]{1,9}", size))
    return next((size for size in sizes if size != machine.node.world_size), machine.node.world_size)


def _sizes_differ(job: JobLaunch, machines: list[Machine]) -> list[Failure]:
    told = {machine: size for machine in machines if (size := _world_size(machine))}
    votes = Counter(told.values())
    if len(votes) < 2:
        return []
    present = sum(member.process is not None for member in job.members.values())
    present = present or sum(machine.node.gpus or 0 for machine in job.machines)
    support = {size: (size == present, count, size % len(job.machines) == 0) for size, count in votes.items()}
    likeliest = [size for size in votes if support[size] == max(support.values())]
    wrong = [machine for machine in told if told[machine] not in likeliest] if len(likeliest) == 1 else []
    quoted = {size: machine for machine, size in reversed(told.items())}
    return [
        conclude(
            SIZES_DIFFER,
            "high",
            "The nodes were told different world sizes: "
            + ", ".join(f"{size} on {machine}" for size, machine in sorted(quoted.items()))
            + ".",
            machines=wrong,
            evidence=[machine.quote(f"world size: {size}", '"world_size"') for size, machine in quoted.items()],
            world_sizes=sorted(votes),
        )
    ]


def _too_few(job: JobLaunch, machines: list[Machine]) -> list[Failure]:
    joined = [member for member in job.members.values() if member.process]
    expected = max((_world_size(machine) or 0 for machine in machines), default=0)
    stacks = [stack for member in joined if (stack := member.blocked_at) and stack.joining]
    # A node with no ranks had trouble of its own, which its log explains better.
    if not stacks or len(joined) >= expected or not all(machine.node.ranks for machine in machines):
        return []
    if any(member.raised and not member.failed_wait for member in joined):
        return []
    return [
        conclude(
            TOO_FEW,
            "medium",
            f"Only {named(joined)} of {expected} started.",
            waiting=joined,
            evidence=[machines[0].quote(f"world size: {expected}", '"world_size"'), stacks[0].quote],
            expected=expected,
            joined=len(joined),
        )
    ]
