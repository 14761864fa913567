"""Where the tasks of a job or of a step go, and the variables that tell them so. It follows Slurm 22.05."""

from __future__ import annotations

import itertools
from typing import Callable, Mapping, Sequence

from . import hostlists
from .options import count


class NoSuchStep(Exception):
    """Slurm would not start it either. These are its words."""


def spread(tasks: int, nodes: int) -> list[int]:
    return [tasks // nodes + (node < tasks % nodes) for node in range(nodes)]


def repeated(counts: Sequence[int]) -> str:
    """`2(x3),1`."""
    runs = ((value, len(list(run))) for value, run in itertools.groupby(counts))
    return ",".join(f"{value}(x{times})" if times > 1 else str(value) for value, times in runs)


def place(options: dict[str, str], hosts: Sequence[str], warn: Callable[[str], None]) -> dict[str, range]:
    """The numbers of a step's tasks on each of its hosts. An option that Slurm would ignore is removed."""
    nodes, tasks, each = (count(options, name) for name in ("nodes", "ntasks", "ntasks-per-node"))
    nodes = nodes or len(hosts)
    if tasks and tasks < nodes:
        warn(f"can't run {tasks} processes on {nodes} nodes, setting nnodes to {tasks}")
        nodes = tasks
    if tasks and each and tasks > each and each != tasks // nodes:
        warn(
            f"can't honor --ntasks-per-node set to {each} which doesn't match the requested tasks {tasks} "
            f"with the number of requested nodes {nodes}. Ignoring --ntasks-per-node."
        )
        del options["ntasks-per-node"]
    if nodes > len(hosts):
        raise NoSuchStep(f"Only allocated {len(hosts)} nodes asked for {nodes}")
    wanted, barred = (hostlists.expand(options.get(name, "")) for name in ("nodelist", "exclude"))
    free = [host for host in hosts[count(options, "relative") :] if host not in barred]
    if len(free) < nodes or not set(wanted) <= set(free):
        raise NoSuchStep("Unable to create step: Requested node configuration is not available")
    chosen = sorted(sorted(free, key=lambda host: host not in wanted)[:nodes], key=hosts.index)
    ends = list(itertools.accumulate(spread(tasks or nodes * (each or 1), nodes)))
    return dict(zip(chosen, map(range, [0, *ends], ends)))


def step_variables(step: int, placed: Mapping[str, range]) -> dict[str, str]:
    counts = [len(tasks) for tasks in placed.values()]
    return {
        **dict.fromkeys(("SLURM_STEP_ID", "SLURM_STEPID"), str(step)),
        **dict.fromkeys(("SLURM_NNODES", "SLURM_STEP_NUM_NODES"), str(len(placed))),
        **dict.fromkeys(("SLURM_NTASKS", "SLURM_NPROCS", "SLURM_STEP_NUM_TASKS"), str(sum(counts))),
        **dict.fromkeys(("SLURM_TASKS_PER_NODE", "SLURM_STEP_TASKS_PER_NODE"), repeated(counts)),
        "SLURM_STEP_NODELIST": hostlists.compress(placed),
    }


def task_variables(host: str, node_in_step: int, cpus: int, tasks: range, task: int) -> dict[str, str]:
    return {
        **dict.fromkeys(("SLURMD_NODENAME", "SLURM_TOPOLOGY_ADDR"), host),
        "SLURM_NODEID": str(node_in_step),
        "SLURM_CPUS_ON_NODE": str(cpus),
        "SLURM_GTIDS": ",".join(map(str, tasks)),
        "SLURM_PROCID": str(task),
        "SLURM_LOCALID": str(task - tasks.start),
    }
