"""Find nodes that were told to use an interface that is absent, or that their peers cannot reach.

The victims of a wrong interface print no address, or one that every node owns. Only the inventory names the node.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from ipaddress import IPv4Interface, IPv6Interface, ip_interface
from itertools import zip_longest
from typing import NamedTuple

from faultbox.detect.job.conclusions import conclude
from faultbox.detect.job.failures import Failure
from faultbox.detect.job.launch import JobLaunch
from faultbox.detect.job.processes import Machine
from faultbox.detect.rules.coded import CodedRule
from faultbox.model.evidence import Interface
from faultbox.model.findings import Quote
from faultbox.model.interface_names import INTERFACE_VARIABLE, nccl_matches

_ADVICE = "Set the variable, on each node, to the interface that is on the cluster's network. `ip -br addr` lists them."
ABSENT = CodedRule("interface-absent", "nic-mismatch", _ADVICE)
LOOPBACK = CodedRule("interface-loopback", "nic-mismatch", _ADVICE)
OFF_SUBNET = CodedRule("interface-off-subnet", "nic-mismatch", _ADVICE)


Address = IPv4Interface | IPv6Interface


class Choice(NamedTuple):
    machine: Machine
    variable: str
    name: str
    address: Address | None  # None if there is no such interface, or it has no address.

    def quotes(self) -> list[Quote]:
        value = setting(self.machine, self.variable)
        told = f"{self.variable}={value}" if value else f"{self.variable} is unset, so NCCL takes {self.name}"
        inventory = ", ".join(" ".join([nic.name, *nic.addresses[:1]]) for nic in self.machine.node.interfaces)
        return [self.machine.quote(told, self.variable), self.machine.quote(f"interfaces: {inventory}", '"interfaces"')]


def parse_address(text: str | None) -> Address | None:
    try:
        return ip_interface(text or "")
    except ValueError:
        return None


def addresses(nic: Interface) -> list[Address]:
    """IPv4 first, as the backends prefer it."""
    return sorted(filter(None, map(parse_address, nic.addresses)), key=lambda address: address.version)


def setting(machine: Machine, variable: str) -> str | None:
    """The variable as the ranks saw it, since a script may set it, or else as the launcher did."""
    values = [rank.env.get(variable) for rank in machine.node.ranks]
    return next(filter(None, values), machine.node.env.get(variable))


def wrong_interfaces(job: JobLaunch) -> list[Failure]:
    machines = [machine for machine in job.machines if machine.node.interfaces and machine.node.launcher]
    wrong: dict[Machine, tuple[CodedRule, Choice]] = {}
    # Where both variables are wrong, the one that matters is that of the backend which the job runs on.
    backends = ("nccl", "gloo") if any(machine.node.gpus for machine in machines) else ("gloo", "nccl")
    for backend in filter(lambda backend: _may_have_failed(job, backend), backends):
        # Gloo takes a list, and pairs each node's first with the others' first, and so on.
        for column in zip_longest(*(_choices(machine, backend) for machine in machines)):
            for rule, choice in _faults([choice for choice in column if choice]):
                wrong.setdefault(choice.machine, (rule, choice))
    alike: dict[tuple[CodedRule, str], list[Choice]] = defaultdict(list)
    for rule, choice in wrong.values():
        alike[rule, choice.name].append(choice)
    return [_report(job, rule, choices) for (rule, _), choices in alike.items()]


def _may_have_failed(job: JobLaunch, backend: str) -> bool:
    """A variable is no cause if its backend worked, or was not in use."""
    used = {group.backend for group in job.groups}
    if job.communicated(backend) or (used and backend not in used):
        return False
    return backend == "gloo" or any(machine.node.gpus != 0 for machine in job.machines)


def _choices(machine: Machine, backend: str) -> list[Choice]:
    variable = INTERFACE_VARIABLE[backend]
    value = setting(machine, variable) or ""
    usable = {nic.name: found[0] for nic in machine.node.interfaces if (found := addresses(nic))}
    if backend == "gloo":
        names = [name for name in value.split(",") if name]
    elif len(value) > 1:
        names = nccl_matches(value, list(usable))[:1] or [value.removeprefix("=")]
    elif machine.node.gpus and not setting(machine, INTERFACE_VARIABLE["gloo"]):
        preferences = ("ib", "^docker,lo,virbr", "docker", "lo")
        names = [name for pattern in preferences for name in nccl_matches(pattern, list(usable))][:1]
    else:
        names = []
    return [Choice(machine, variable, name, usable.get(name)) for name in names]


def _faults(choices: list[Choice]) -> Iterator[tuple[CodedRule, Choice]]:
    yield from ((ABSENT, choice) for choice in choices if not choice.address)
    masters = [master.ip for choice in choices if (master := parse_address(choice.machine.node.master_address))]
    if len(choices) < 2 or (masters and all(master.is_loopback for master in masters)):
        return  # On one machine every address can be reached.
    present = [(choice, choice.address) for choice in choices if choice.address]
    yield from ((LOOPBACK, choice) for choice, address in present if address.is_loopback)
    present = [(choice, address) for choice, address in present if not address.is_loopback]
    # An address that several nodes own, such as docker0's, is on a segment of each node alone.
    owners = Counter(address.ip for _, address in present)
    users = Counter(address.network for _, address in present if owners[address.ip] == 1)
    to_master = {
        address.network
        for choice, _ in present
        for address in _all_addresses(choice.machine)
        if any(master in address.network for master in masters) and not address.is_loopback
    }
    shared = [network for network in users if users[network] > 1 or network in to_master]
    best = max(shared, key=lambda network: (users[network], network in to_master), default=None)
    for choice, address in present:
        own = {other.network for other in _all_addresses(choice.machine)}
        # A node with no better interface is probably on a routed network, where subnets differ by design.
        if address.network != best and (best in own or (own & to_master and address.network not in to_master)):
            yield OFF_SUBNET, choice


def _all_addresses(machine: Machine) -> list[Address]:
    return [address for nic in machine.node.interfaces for address in addresses(nic)]


def _report(job: JobLaunch, rule: CodedRule, choices: list[Choice]) -> Failure:
    first = choices[0]
    machines = [choice.machine for choice in choices]
    told = bool(setting(first.machine, first.variable))
    reason = {
        ABSENT: "but there is no such interface with an address",
        LOOPBACK: "the loopback interface, which no other node can reach",
        OFF_SUBNET: f"whose address {first.address} is off the subnet that the other nodes use",
    }[rule]
    return conclude(
        rule,
        "high" if told else "medium",
        f"On {', '.join(map(str, machines))}, {first.variable if told else 'NCCL'} selects {first.name}, {reason}.",
        machines=machines,
        waiting=[member for member in job.members.values() if member.machine not in machines],
        evidence=[quote for choice in choices for quote in choice.quotes()],
        interface=first.name,
        address=first.address and str(first.address.ip),
        variable=first.variable,
    )
