"""Lend an allocation's nodes to one job after another."""

import contextlib
import os
import secrets
import shutil
import sys
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from faultbox.gpu.interpreter import Interpreter
from faultbox.model.needs import Need
from faultbox.plumbing.errors import HarnessError, InputError, Interrupted, NodesLost, Skip
from faultbox.runtimes import host
from faultbox.runtimes.contract import Cluster, Runtime, Settings, Spec
from faultbox.runtimes.pipe.endpoints import Endpoint, find_endpoints
from faultbox.runtimes.pipe.node_pipe import NodePipe, NoResident
from faultbox.runtimes.pipe.remote_jobs import RemoteJobs
from faultbox.runtimes.slurm import commands
from faultbox.runtimes.slurm.allocation import Allocation, SlurmRequest, enclosing_job


@dataclass(frozen=True, eq=False)
class _Node:
    step: NodePipe
    endpoint: Endpoint
    memory: list[object]  # Equal on nodes that can map the same file.


class Slurm(Runtime):
    offers = frozenset({Need.SEPARATE_HOSTS})
    is_local = False

    def __init__(self, settings: Settings) -> None:
        _check(settings)
        super().__init__(settings)
        self._request = SlurmRequest.of(settings)
        self._allocation = Allocation(settings)
        self._steps: dict[NodePipe, commands.Client] = {}
        self._nodes: list[_Node] = []  # In the order of their addresses.
        self._busy: set[_Node] = set()
        self._failure: HarnessError | Interrupted | None = None  # Once there is one, it is every scenario's.
        self._state = threading.Condition()

    @property
    def gpus_were_asked_for(self) -> bool:
        return bool(self._request.gpus_per_node)

    def interpreter(self, image: str | None) -> Interpreter:
        if image is not None:
            raise Skip(f"it names the image {image}; run it with --runtime docker, or give the image to --srun-arg")
        here = host.describe(sys.executable)
        if self.settings.dry_run:  # The nodes cannot be asked, so this is a guess.
            return host.describe(shutil.which(self._pythons()[0]) or sys.executable)
        there = self._connected()[0].step.interpreter
        folders = dict.fromkeys([*there.site_packages, *here.site_packages])
        return msgspec.structs.replace(
            there, site_packages=tuple(filter(os.path.isdir, folders)), executable=here.executable
        )

    def gpu_mode(self, nodes: int, gpus_per_node: int) -> Literal["real", "shared"] | None:
        if self.settings.gpus == "none":
            return None
        if self.settings.dry_run:
            gpus = self._request.gpus_per_node or int(os.environ.get("SLURM_GPUS_ON_NODE", 0))
        else:
            gpus = min(len(node.step.survey.gpus) for node in self._connected())
        return None if gpus == 0 else "real" if gpus >= gpus_per_node else "shared"

    def capacity(self, spec: Spec) -> int:
        """Each node runs one job at a time. A job that fits nowhere is skipped, and must not hold the others back."""
        return len(self._nodes) // len(spec.nodes) or max(1, len(self._nodes))

    def warm_up(self, spec: Spec) -> None:
        with contextlib.suppress(Skip, HarnessError, Interrupted, OSError):  # `start` will say so.
            self._check_fit(spec, self._connected()[: len(spec.nodes)])
            self._jobs.warm_up(spec, [node.step for node in self._nodes])

    @contextlib.contextmanager
    def start(self, spec: Spec) -> Iterator[Cluster]:
        with self._lease(len(spec.nodes)) as nodes, self._watching(nodes):
            self._check_fit(spec, nodes)
            endpoints, gpus = {node.step: node.endpoint for node in nodes}, [node.step.survey.gpus for node in nodes]
            with self._jobs.job(spec, endpoints, gpus, [None] * len(nodes)) as cluster:
                yield cluster

    def close(self) -> None:
        for step in self._steps:
            step.hang_up()
        while self._steps:
            step, srun = self._steps.popitem()
            # A resident that has not started yet reads no input, and so would not notice the hang-up.
            srun.finish(patience=15 if step.resident.has_answered and not step.resident.gone else 1)
        self._allocation.release()

    def _pythons(self) -> list[str]:
        """The first that a node has is used. A site's container seldom has the one that runs faultbox."""
        choice = self.settings.python
        if choice is None:
            return [sys.executable, "python3"]
        return [str(Path(choice).absolute()) if os.sep in choice else choice]

    def _connected(self) -> list[_Node]:
        with self._state:
            if not self._nodes and self._failure is None:
                try:
                    self._nodes = self._connect()
                except (HarnessError, Interrupted) as failure:
                    self._failure = failure
                    self.close()
            if self._failure is not None:
                raise self._failure
            return self._nodes

    def _connect(self) -> list[_Node]:
        names = self._allocation.obtain()
        options = [*self._allocation.step_options(), *self._request.srun_args]
        for name in names:
            srun = commands.start_step(name, options, self._pythons())
            self._steps[NodePipe(name, srun)] = srun
        for step in (steps := list(self._steps)):
            try:
                step.await_start(self.settings.stop)
            except NoResident as why:
                raise HarnessError(f"could not start on node {step.node}: {self._allocation.ending() or why}") from None
        scratch = f"{steps[0].survey.temporary}/faultbox-{secrets.token_hex(8)}"
        self._jobs = RemoteJobs(steps, scratch, self.settings.stop)
        nodes = [
            _Node(step, endpoint, step.call("make_folder", path=scratch))
            for step, endpoint in zip(steps, find_endpoints(steps), strict=True)
        ]
        return sorted(nodes, key=lambda node: node.endpoint.address)

    @contextlib.contextmanager
    def _lease(self, count: int) -> Iterator[list[_Node]]:
        """That many idle nodes; or every node, if there are no more."""
        with self._state:
            while len(idle := [node for node in self._connected() if node not in self._busy]) < count and self._busy:
                self._state.wait(0.1)
                if self.settings.stop.is_set():
                    raise Interrupted
            nodes = idle[:count]
            self._busy.update(nodes)
        try:
            yield nodes
        finally:
            with self._state:
                self._busy.difference_update(nodes)
                self._state.notify_all()

    @contextlib.contextmanager
    def _watching(self, nodes: Sequence[_Node]) -> Iterator[None]:
        """Slurm ends a job by signalling all its processes, and dying ranks would pass for the scenario's doing.

        The residents get that signal too. So a run only counts if they still answer when it is over.
        """
        try:
            yield
        finally:
            for node in nodes:
                if not node.step.answers():
                    raise self._loss(node.step) from None

    def _loss(self, step: NodePipe) -> HarnessError | Interrupted:
        with self._state:
            if self._failure is None:
                words = step.why_it_ended() or "it does not answer"
                self._failure = NodesLost(self._allocation.ending() or f"lost node {step.node}: {words}")
            return self._failure

    def _check_fit(self, spec: Spec, nodes: Sequence[_Node]) -> None:
        if len(nodes) < len(spec.nodes):
            remedy = "run faultbox in a larger one" if enclosing_job() else "see --slurm-nodes and --slurm-partition"
            raise Skip(f"it needs {len(spec.nodes)} nodes, and the allocation has {len(nodes)}; {remedy}")
        if spec.shares_files and any(node.memory != nodes[0].memory for node in nodes[: len(spec.nodes)]):
            raise Skip("job.shared cannot cross between separate hosts; give the job a path on your shared file system")
        if spec.shares_memory and any(node.memory != nodes[0].memory for node in nodes):
            raise Skip(
                "the stand-in's collectives cannot cross between separate hosts; "
                "run `faultbox build --nccl`, ask for real GPUs with --slurm-gpus, or use the Gloo backend"
            )


def _check(settings: Settings) -> None:
    if missing := [name for name in commands.NEEDED if shutil.which(name) is None]:
        raise InputError(f"--runtime slurm: {missing[0]} is not on PATH; run faultbox on a cluster's login node")
    if settings.gpus not in (None, "none"):
        raise InputError("--gpus: Slurm chooses which GPUs a job gets; say how many with --slurm-gpus")
    if os.environ.get("SLURM_CLUSTERS") and not enclosing_job():
        raise InputError("SLURM_CLUSTERS: faultbox uses one cluster, the local one; unset it, or log in to the other")
    request = SlurmRequest.of(settings)
    given = {"partition": request.partition, "account": request.account, "time": request.time}
    if (job := enclosing_job()) and (name := next((name for name, value in given.items() if value), None)):
        raise InputError(f"--slurm-{name}: this is inside Slurm job {job}, which faultbox uses as it is")
