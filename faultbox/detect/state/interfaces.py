"""Find nodes that were told to use an interface that is absent, or that their peers cannot reach.

The victims of a wrong interface print no address, or one that every node owns. Only the inventory names the node.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from ipaddress import IPv4Interface, IPv6Interface, ip_interface
from itertools import zip_longest
from typing import Any, NamedTuple

from faultbox.detect.job import Failure, JobLaunch, Machine, conclude
from faultbox.model.evidence import Interface
from faultbox.model.findings import Quote
from faultbox.model.interface_names import INTERFACE_VARIABLE, nccl_matches
from faultbox.plumbing.grouping import grouped

_REASONS = {
    "interface-absent": "but there is no such interface with an address",
    "interface-loopback": "the loopback interface, which no other node can reach",
    "interface-off-subnet": "whose address {} is off the subnet that the other nodes use",
}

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


@lru_cache(maxsize=1 << 16)
def parse_address(text: str | None) -> Address | None:
    try:
        return ip_interface(text or "")
    except ValueError:
        return None


def addresses(*nics: Interface) -> list[Address]:
    """IPv4 first, as the backends prefer it."""
    parsed = (parse_address(text) for nic in nics for text in nic.addresses)
    return sorted(filter(None, parsed), key=lambda address: address.version)


def owners(machines: Iterable[Machine], address: str | None) -> list[Machine]:
    wanted = parse_address(address)
    return [one for one in machines if wanted and any(own.ip == wanted.ip for own in addresses(*one.node.interfaces))]


def setting(machine: Machine, variable: str) -> str | None:
    """The variable as the ranks saw it, since a script may set it, or else as the launcher did."""
    values = [rank.env.get(variable) for rank in machine.node.ranks]
    return next(filter(None, values), machine.node.env.get(variable))


def wrong_interfaces(job: JobLaunch) -> list[Failure]:
    machines = [machine for machine in job.machines if machine.node.interfaces and machine.node.launcher]
    wrong: dict[Machine, tuple[str, Choice]] = {}
    # Where both variables are wrong, the one that matters is that of the backend which the job runs on.
    backends = ("nccl", "gloo") if any(machine.node.gpus for machine in machines) else ("gloo", "nccl")
    for backend in filter(lambda backend: _may_have_failed(job, backend), backends):
        # Gloo takes a list, and pairs each node's first with the others' first, and so on.
        for column in zip_longest(*(_choices(machine, backend) for machine in machines)):
            for rule, choice in _faults([choice for choice in column if choice]):
                wrong.setdefault(choice.machine, (rule, choice))
    alike = grouped(((rule, choice.name), choice) for rule, choice in wrong.values())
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


def _faults(choices: list[Choice]) -> Iterator[tuple[str, Choice]]:
    yield from (("interface-absent", choice) for choice in choices if not choice.address)
    masters = [master.ip for choice in choices if (master := parse_address(choice.machine.node.master_address))]
    if len(choices) < 2 or (masters and all(master.is_loopback for master in masters)):
        return  # On one machine every address can be reached.
    present = [(choice, choice.address) for choice in choices if choice.address]
    yield from (("interface-loopback", choice) for choice, address in present if address.is_loopback)
    present = [(choice, address) for choice, address in present if not address.is_loopback]
    # An address that several nodes own, such as docker0's, is on a segment of each node alone.
    holders = Counter(address.ip for _, address in present)
    users = Counter(address.network for _, address in present if holders[address.ip] == 1)
    every = (address for choice, _ in present for address in addresses(*choice.machine.node.interfaces))
    to_master = {one.network for one in every if any(ip in one.network for ip in masters) and not one.is_loopback}
    shared = [network for network in users if users[network] > 1 or network in to_master]
    best = max(shared, key=lambda network: (users[network], network in to_master), default=None)
    for choice, address in present:
        own = {other.network for other in addresses(*choice.machine.node.interfaces)}
        # A node with no better interface is probably on a routed network, where subnets differ by design.
        if address.network != best and (best in own or (own & to_master and address.network not in to_master)):
            yield "interface-off-subnet", choice


def _report(job: JobLaunch, rule: str, choices: list[Choice]) -> Failure:
    (machine, variable, name, address), machines = choices[0], [choice.machine for choice in choices]
    told, reason = bool(setting(machine, variable)), _REASONS[rule].format(address)
    summary = f"On {', '.join(map(str, machines))}, {variable if told else 'NCCL'} selects {name}, {reason}."
    evidence = [quote for choice in choices for quote in choice.quotes()]
    waiting = [member for member in job.members.values() if member.machine not in machines]
    facts: dict[str, Any] = {"interface": name, "address": address and str(address.ip), "variable": variable}
    return conclude(rule, "high" if told else "medium", summary, evidence, machines, waiting, **facts)
