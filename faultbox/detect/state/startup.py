"""Judge a job whose ranks never met, by comparing what each node and process was told."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from faultbox.detect.job import Failure, JobLaunch, Machine, Member, conclude, few, named
from faultbox.detect.state.interfaces import owners, parse_address
from faultbox.plumbing.grouping import grouped

_CHOOSE_THE_DEVICE = ("LOCAL_RANK", "CUDA_VISIBLE_DEVICES", "NCCL_HOSTID")


def failed_startup(job: JobLaunch) -> Iterator[Failure]:
    yield from _shared_devices(job)
    if job.communicated():
        return
    started = [machine for machine in job.machines if machine.node.launcher or machine.node.ranks]
    replicas = grouped((one.node.ranks[0].replica_group if one.node.ranks else 0, one) for one in started)
    astray = [failure for machines in replicas.values() for failure in _wrong_master(machines)]  # Each has its own.
    found = [*_never_started(job, started), *astray, *_sizes_differ(job, started)]
    yield from (*_shared_ranks(job), *found)
    if not found and not any(member.calls for member in job.members.values()):  # NCCL takes none before ranks meet.
        yield from [*_master_silent(started)] or _too_few(job, started)


def _names(machines: Sequence[Machine]) -> str:
    return ", ".join(map(str, machines))


def _never_started(job: JobLaunch, started: list[Machine]) -> Iterator[Failure]:
    counts_on_others = any(one.node.master_address or one.node.ranks for one in started)  # Unlike a mere script.
    if counts_on_others and (idle := [machine for machine in job.machines if machine not in started]):
        summary = f"Nothing was started on {_names(idle)}, and the other nodes waited for it."
        evidence = [machine.quote("no launcher ran on this node", '"launcher"') for machine in idle]
        yield conclude("node-never-started", "high", summary, evidence, idle, job.members.values())


def _wrong_master(machines: list[Machine]) -> Iterator[Failure]:
    told = sorted((one for one in machines if one.node.master_address), key=lambda one: one.node.node or 0)
    if len(told) < 2:
        return
    targets = {machine: _target(machines, machine) for machine in told}
    if len({machine.node.master_address for machine in told}) == 1:
        master, wrong = told[0], []
    elif votes := Counter(filter(None, targets.values())):
        master = max(votes, key=lambda target: (votes[target], target is told[0]))
        wrong = [machine for machine in told if targets[machine] is not master]
    else:
        return
    ports = Counter(machine.node.master_port for machine in told if machine.node.master_port)
    port = max(ports, key=lambda port: (ports[port], port == master.node.master_port), default=None)
    wrong += [machine for machine in told if machine not in wrong and machine.node.master_port not in (port, None)]
    if wrong:
        right = next((machine for machine in told if machine not in wrong), master)
        summary = f"{_names(wrong)} looked for the master at {_endpoint(wrong[0])}, but it is at {_endpoint(right)}."
        evidence = [one.quote(f"master: {_endpoint(one)}", '"master_address"') for one in (*wrong, right)]
        address, port = wrong[0].node.master_address, wrong[0].node.master_port
        yield conclude("master-differs", "high", summary, evidence, wrong, address=address, port=port)


def _target(machines: list[Machine], machine: Machine) -> Machine | None:
    address, holders = parse_address(machine.node.master_address), owners(machines, machine.node.master_address)
    return machine if address and address.is_loopback else holders[0] if len(holders) == 1 else None


def _endpoint(machine: Machine) -> str:
    return f"{machine.node.master_address}:{machine.node.master_port}"


def _master_silent(machines: list[Machine]) -> Iterator[Failure]:
    unanswered = {one: {link.remote for link in one.node.connections if link.retransmits} for one in machines}
    if dialling := [machine for machine in machines if _endpoint(machine) in unanswered[machine]]:
        summary = f"{_names(dialling)} got no answer from the master at {_endpoint(dialling[0])}."
        evidence = [one.quote(f"unanswered packets to {_endpoint(one)}", '"connections"') for one in dialling]
        address, port = dialling[0].node.master_address, dialling[0].node.master_port
        yield conclude("master-silent", "medium", summary, evidence, dialling, address=address, port=port)


def _world_size(machine: Machine) -> int | None:
    """As the ranks saw it, since a wrapper script may set it, or else as the launcher did."""
    last = max((rank.attempt for rank in machine.node.ranks), default=0)
    told = (rank.env.get("WORLD_SIZE", "") for rank in machine.node.ranks if rank.attempt == last)
    sizes = (int(size) for size in told if re.fullmatch(r"[0-9]{1,9}", size))
    return next((size for size in sizes if size != machine.node.world_size), machine.node.world_size)


def _sizes_differ(job: JobLaunch, machines: list[Machine]) -> Iterator[Failure]:
    told = grouped((size, machine) for machine in machines if (size := _world_size(machine)))
    if len(told) < 2:
        return
    present = sum(member.process is not None for member in job.members.values())
    present = present or sum(machine.node.gpus or 0 for machine in job.machines)
    support = {size: (size == present, len(some), size % len(job.machines) == 0) for size, some in told.items()}
    likeliest = [size for size in told if support[size] == max(support.values())]
    wrong = [machine for size, some in told.items() for machine in some if len(likeliest) == 1 and size != likeliest[0]]
    sizes = ", ".join(f"{size} on {told[size][0]}" for size in sorted(told))
    summary = f"The nodes were told different world sizes: {sizes}."
    evidence = [some[0].quote(f"world size: {size}", '"world_size"') for size, some in reversed(told.items())]
    yield conclude("world-size-differs", "high", summary, evidence, wrong, world_sizes=sorted(told))


def _too_few(job: JobLaunch, machines: list[Machine]) -> Iterator[Failure]:
    joined = [member for member in job.members.values() if member.process]
    size = max((_world_size(machine) or 0 for machine in machines), default=0)
    stacks = [stack for member in joined if (stack := member.blocked_at) and stack.joining]
    # A node with no ranks, or a rank that raised, had trouble of its own, which its log explains better.
    is_other = not all(one.node.ranks for one in machines) or any(one.raised and not one.failed_wait for one in joined)
    if stacks and len(joined) < size and not is_other:
        summary = f"Only {named(joined)} of {size} started."
        evidence = [machines[0].quote(f"world size: {size}", '"world_size"'), stacks[0].quote]
        yield conclude("too-few-joined", "medium", summary, evidence, waiting=joined, expected=size, joined=len(joined))


def _shared_ranks(job: JobLaunch) -> Iterator[Failure]:
    """Neither Gloo nor torch's store says so: they only wait."""
    lives = ((member, member.process) for member in job.members.values() if member.process)
    claims = (((life.replica_group, life.env["RANK"]), member) for member, life in lives if "RANK" in life.env)
    for (first, claimed), members in grouped(claims).items():
        if len(members) > 1:
            culprits = [member for member in members if str(member.rank - first) != claimed]
            evidence = [quote for member in few(members) for quote in member.quote_process(f"has RANK={claimed}")]
            summary = f"{len(members)} processes have RANK={claimed}."
            yield conclude("same-rank", "high", summary, evidence, culprits, rank=claimed)


def _shared_devices(job: JobLaunch) -> Iterator[Failure]:
    """From 2.30 on, NCCL's refusal names no rank. It is needed, since a script may choose its device in another way."""
    if job.communicated("nccl") or not any(one.finding.kind == "duplicate-gpu" for one in job.fatal):
        return
    places = grouped(((one.machine, *map(env.get, _CHOOSE_THE_DEVICE)), one) for one, env in _told(job, "LOCAL_RANK"))
    if culprits := [member for members in places.values() if len(members) > 1 for member in members]:
        summary = f"{named(culprits)} did not each get a GPU of their own, which NCCL refuses."
        evidence = [quote for one in few(culprits) for quote in one.quote_process("shares its LOCAL_RANK")]
        yield conclude("same-local-rank", "high", summary, evidence, culprits)


def _told(job: JobLaunch, variable: str) -> list[tuple[Member, dict[str, str]]]:
    return [(one, one.process.env) for one in job.members.values() if one.process and variable in one.process.env]
