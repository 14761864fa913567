"""Plug pooled containers into a job's own networks."""

import contextlib
import os
import threading
from collections.abc import Iterator
from functools import partial
from typing import Literal

import psutil

from faultbox.gpu.interpreter import Interpreter
from faultbox.gpu.pool import GpuPool
from faultbox.model.job import CLUSTER, DEAD_ENDS
from faultbox.model.needs import ISOLATION
from faultbox.plumbing.errors import HarnessError, InputError, Skip
from faultbox.runtimes import host, topology
from faultbox.runtimes.contract import Cluster, Runtime, Settings, Spec
from faultbox.runtimes.docker.blueprint import PY_SPY, Blueprint, moved_folders
from faultbox.runtimes.docker.engine import connect
from faultbox.runtimes.docker.image import Image, examine
from faultbox.runtimes.docker.leftovers import RUN, new_labels, remove_labelled, remove_leftovers
from faultbox.runtimes.docker.networks import Network, private_network
from faultbox.runtimes.docker.node_container import NodeContainer
from faultbox.runtimes.pipe.remote_jobs import job_through
from faultbox.runtimes.pool import NodePool, side_by_side

_MIB_FOR_EACH_CONTAINER = 600  # Its own import of torch.


class Docker(Runtime):
    offers = ISOLATION
    hides_devices = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._engine = connect()
        self._labels = new_labels()
        self._stop = settings.stop
        self._gpus = GpuPool(settings.gpus, settings.stop, settings.notify)
        self._images: dict[str | None, Image] = {}
        self._examining = threading.Lock()
        self._room = (psutil.virtual_memory().available >> 20) // _MIB_FOR_EACH_CONTAINER // 2
        self._new_container = partial(NodeContainer, self._engine, self._labels, settings.stop)
        self._pool = NodePool(self._new_container, min(self._room, 64))
        with contextlib.ExitStack() as unusable:
            unusable.callback(self.close)
            try:
                if settings.needs_default_image:
                    self._image(None)
            except (Skip, HarnessError) as reason:
                raise InputError(str(reason)) from None
            unusable.pop_all()

    @classmethod
    def remove_leftovers(cls) -> list[str]:
        return remove_leftovers()

    def _image(self, name: str | None) -> Image:
        with self._examining:
            if name not in self._images:
                self._images[name] = examine(self._engine, name, self.settings, self._probe)
            return self._images[name]

    def _probe(self, image: Image) -> Interpreter:
        with contextlib.closing(self._new_container(Blueprint(image, "probe"))) as container:
            return container.pipe.interpreter

    def interpreter(self, image: str | None) -> Interpreter:
        return self._image(image).interpreter

    def gpu_mode(self, nodes: int, gpus_per_node: int) -> Literal["real", "shared"] | None:
        return self._gpus.mode(nodes, gpus_per_node)

    def capacity(self, spec: Spec) -> int:
        """Fewer than other runtimes run at once: each further job needs containers, and imports, of its own."""
        limits = [host.capacity(spec), len(os.sched_getaffinity(0)), self._room // len(spec.nodes), 8]
        if spec.gpus_per_node:
            limits.append(self._gpus.capacity(len(spec.nodes), spec.gpus_per_node))
        return max(1, min(limits))

    def warm_up(self, spec: Spec) -> None:
        if not spec.gpus_per_node:  # A container's GPUs are fixed when it starts, and these are not leased yet.
            image = self._image(spec.image)
            self._pool.stock([Blueprint.of(spec, image, index) for index in range(len(spec.nodes))])

    @contextlib.contextmanager
    def start(self, spec: Spec) -> Iterator[Cluster]:
        image, indices = self._image(spec.image), range(len(spec.nodes))
        with contextlib.ExitStack() as job:
            gpus = job.enter_context(self._gpus.lease(len(spec.nodes), spec.gpus_per_node))
            networks = {
                name: job.enter_context(private_network(self._engine, self._labels, name))
                for name in topology.shared_networks(spec)
            }
            prefixes = {name: network.prefix for name, network in networks.items()}
            wiring = topology.wired_nodes(spec, prefixes)
            blueprints = [Blueprint.of(spec, image, index, gpus[index]) for index in indices]
            nodes = job.enter_context(self._pool.lend(blueprints, NodeContainer.reset))
            side_by_side(lambda index: nodes[index].plug_in(_addresses(spec, networks, index), wiring[index]), indices)
            pipes, work = [node.pipe for node in nodes], [blueprint.work for blueprint in blueprints]
            yield Cluster(
                job.enter_context(job_through(pipes, (spec.warm, spec.variables), work, self._stop)),
                addresses=[topology.address(prefixes[CLUSTER], index) for index in indices],
                interfaces=topology.cluster_interfaces(spec),
                gpus=gpus,
                py_spy=host.py_spy() and PY_SPY,
                moved=moved_folders(spec.folders),
            )

    def close(self) -> None:
        self._pool.close()
        with contextlib.closing(self._engine), contextlib.suppress(OSError):
            remove_labelled(self._engine, lambda labels: labels[RUN] == self._labels[RUN])


def _addresses(spec: Spec, networks: dict[str, Network], index: int) -> dict[Network, str]:
    shared = (networks[name] for _, name in spec.nodes[index].nics if name not in DEAD_ENDS)
    return {network: topology.address(network.prefix, index) for network in shared}
