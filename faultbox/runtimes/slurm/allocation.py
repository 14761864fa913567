"""The Slurm job whose nodes the scenarios get: the one that faultbox is inside, or one that it asks for."""

import contextlib
import os
import re
import select
from collections.abc import Sequence
from typing import NamedTuple

import tenacity

from faultbox.plumbing.errors import HarnessError, Interrupted
from faultbox.runtimes.contract import Settings
from faultbox.runtimes.slurm import ENTRY
from faultbox.runtimes.slurm.commands import Client, ask

# The allocation lasts as long as `cat`, and so as long as its input, which only faultbox holds open. Until the grant,
# a subshell reads that input instead, and has `salloc` withdraw the request. No longer: a signal that comes while
# `salloc` is releasing an allocation can hang it.
_SALLOC = """
exec 3<&0
(read -r _ <&3; kill "$$") >/dev/null 2>&1 &
exec salloc "$@" /bin/sh -c 'kill "$0"; echo "granted $SLURM_JOB_ID"; exec cat' "$!"
"""

# Unless a site sets EnforcePartLimits, Slurm queues a request that it can never grant.
_HOPELESS = re.compile(
    r"Partition(Config|NodeLimit|TimeLimit)|\w+PerJob\w*|BadConstraints|Invalid(Account|QOS)|(Account|QOS)NotAllowed"
    r"|QOSMin\w+|\w+Max\w+PerNode\w*"
)
_ENDINGS = {
    "CANCELLED": "was cancelled",
    "TIMEOUT": "reached its time limit",
    "NODE_FAIL": "lost a node",
    "PREEMPTED": "was preempted",
}
_LEAST_CPUS = 4  # Slurm's default of one a node, and the memory that goes with it, would starve the ranks.
_GIB_FOR_EACH_GPU = 6  # For a CUDA rank or two, and the warm processes.


class SlurmRequest(NamedTuple):
    partition: str | None
    account: str | None
    time: str | None
    nodes: int | None
    gpus_per_node: int | None
    srun_args: Sequence[str]

    @classmethod
    def of(cls, settings: Settings) -> "SlurmRequest":
        partition, account, time, nodes, gpus, srun_args = (settings.options.get(one.flag) for one in ENTRY.options)
        return cls(partition, account, time, nodes, gpus, srun_args or ())


class _AllocationStatus(NamedTuple):
    state: str
    reason: str = ""
    nodes: str = ""


def enclosing_job() -> str | None:
    return os.environ.get("SLURM_JOB_ID") or None


class Allocation:
    def __init__(self, settings: Settings) -> None:
        self.job = enclosing_job()
        self._settings, self._request = settings, SlurmRequest.of(settings)
        self._salloc: Client | None = None

    def obtain(self) -> list[str]:
        """Its nodes' names, once it has any."""
        if self.job is None:
            options = _salloc_options(self._request, self._settings.most_nodes)
            self._salloc = Client(["/bin/sh", "-c", _SALLOC, "sh", *options])
            self._wait_in_queue(self._salloc)
        status = self._status()
        if status.state != "RUNNING":
            raise HarnessError(self.ending() or f"Slurm job {self.job} is {status.state}, and not running")
        self._settings.notify(f"Running in Slurm job {self.job}, on {status.nodes}")
        return ask("scontrol", "show", "hostnames", status.nodes)[: self._request.nodes]

    def step_options(self) -> list[str]:
        """What makes a step of one task join this job, with its node's GPUs.

        Left alone, a step inherits the job's own request: `--gpus-per-task=1` would give it one GPU, and
        `--gpus=16` would ask one node for sixteen.
        """
        gpus = self._request.gpus_per_node
        if gpus is None:
            jobs = ask("scontrol", "--details", "--oneliner", "show", "job", str(self.job))
            gpus = gpus_on_every_node(next((job for job in jobs if job.startswith(f"JobId={self.job} ")), ""))
        return [f"--jobid={self.job}", *([f"--gres=gpu:{gpus}"] if gpus else [])]

    def ending(self) -> str | None:
        """How it ended, if it has."""
        try:
            state = self._settled_state("COMPLETING")
        except HarnessError as error:
            return f"Slurm job {self.job} cannot be found: {error}"
        if state in ("RUNNING", "PENDING"):
            return None
        return f"Slurm job {self.job} {_ENDINGS.get(state, 'has ended')} ({state})"

    def release(self) -> None:
        """Give back what faultbox asked for. An enclosing job is the user's."""
        if self._salloc is None:
            return
        self._salloc.input.close()
        self._salloc.finish(patience=10)
        self._salloc = None
        if self.job is not None:
            with contextlib.suppress(HarnessError):
                self._settled_state("PENDING", "RUNNING", "COMPLETING")

    def _wait_in_queue(self, salloc: Client) -> None:
        pause, told = 0.5, None
        while (line := self._next_line(salloc, pause)) != b"":
            if granted := re.search(rb"granted (\d+)", line or b""):
                self.job = granted[1].decode()
                return
            if pending := re.search(r"job allocation (\d+)", salloc.errors()):
                self.job = pending[1]
                state, reason, _ = self._status()
                if state == "PENDING" and _HOPELESS.fullmatch(reason):
                    raise HarnessError(f"Slurm would never grant the request ({reason}); see the --slurm options")
                if state == "PENDING" and reason not in (told, "None"):
                    self._settings.notify(f"Waiting in Slurm's queue as job {self.job}: {reason}")
                    told = reason
            pause = min(pause * 1.5, 30)  # Every question is a call to a controller that the whole site shares.
        raise HarnessError((self.job and self.ending()) or f"Slurm refused the request: {salloc.why_it_ended()}")

    def _next_line(self, salloc: Client, seconds: float) -> bytes | None:
        for _ in range(round(seconds / 0.1)):
            if self._settings.stop.is_set():
                raise Interrupted
            if select.select([salloc.output], [], [], 0.1)[0]:
                return os.read(salloc.output.fileno(), 1 << 16)
        return None

    def _status(self) -> _AllocationStatus:
        # The last task of an array has the whole array's id, so that asking for it lists every task.
        rows = ask("squeue", "--noheader", "--all", "--states=all", f"--jobs={self.job}", "--format=%A|%T|%r|%N")
        own = (fields for job, *fields in (row.split("|") for row in rows) if job == self.job)
        return _AllocationStatus(*next(own, ["GONE"]))

    def _settled_state(self, *passing: str) -> str:
        """Slurm takes a moment to clear a job's nodes, and only then says how the job ended."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_result(passing.__contains__),
            wait=tenacity.wait_exponential(0.05, max=2),
            stop=tenacity.stop_after_delay(15),
            retry_error_callback=lambda _: "COMPLETING",
        )
        return retrying(lambda: self._status().state)


def gpus_on_every_node(job: str) -> int:
    """`job` is as `scontrol --details` shows it, with `GRES=gpu:a100:4(IDX:0-3)` for each set of alike nodes."""
    counts = (re.findall(r"\bgpu(?::[^:(,]+)?:(\d+)\(", gres) for gres in re.findall(r" GRES=(\S*)", job))
    return min((sum(map(int, by_type)) for by_type in counts), default=0)


def _salloc_options(request: SlurmRequest, most_nodes: int) -> list[str]:
    cpus = _cpus_by_node(request.partition)
    has_memory = any(name.startswith("SALLOC_MEM") for name in os.environ)
    options = {
        "job-name": "faultbox",
        "partition": request.partition,
        "account": request.account,
        "time": request.time,
        # One scenario that is too large for the partition must not keep the others from running.
        "nodes": request.nodes or min(most_nodes, len(cpus) or most_nodes),
        "ntasks-per-node": 1,
        "cpus-per-task": min([max(_LEAST_CPUS, 2 * (request.gpus_per_node or 0)), *cpus.values()]),
        "gres": f"gpu:{request.gpus_per_node}" if request.gpus_per_node else None,
        "mem": f"{_GIB_FOR_EACH_GPU * max(2, request.gpus_per_node)}G"
        if request.gpus_per_node and not has_memory
        else None,
    }
    return [f"--{name}={value}" for name, value in options.items() if value is not None]


def _cpus_by_node(partition: str | None) -> dict[str, int]:
    """Of the partition that a request would go to. Empty if there is none: `salloc` is the one to say so."""
    partition = partition or os.environ.get("SALLOC_PARTITION")
    rows = (row.split("|") for row in ask("sinfo", "--noheader", "--all", "--Node", "--format=%P|%N|%c"))
    return {
        node: int(cpus.rstrip("+"))
        for name, node, cpus in rows
        if (name.rstrip("*") in partition.split(",") if partition else name.endswith("*"))
    }
