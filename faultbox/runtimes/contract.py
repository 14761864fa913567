"""What every runtime offers."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol

from faultbox.gpu.interpreter import Interpreter
from faultbox.model.job import CLUSTER, ROOMY_SHM_MIB
from faultbox.model.needs import Need
from faultbox.model.pods import Pod
from faultbox.plumbing.errors import Skip
from faultbox.runtimes.agent_link import AgentLink


@dataclass(frozen=True)
class Settings:
    """The user's choices, and what a runtime may want to know of the whole suite."""

    python: str | None = None
    gpus: str | None = None  # Indices or UUIDs, with commas.
    options: Mapping[str, Any] = field(default_factory=dict)  # The runtime's own, by flag.
    most_nodes: int = 1  # Of any one scenario.
    needs_default_image: bool = True  # Some scenario names no job.image.
    stop: threading.Event = field(default_factory=threading.Event)  # Once set, long waits raise Interrupted.
    notify: Callable[[str], None] = lambda news: None  # Tells the user why nothing happens, as in a full queue.
    dry_run: bool = False  # Only plans are wanted, so nothing may be started or submitted.


@dataclass(frozen=True)
class NodeSpec:
    nics: tuple[tuple[str, str], ...]  # Each NIC's name and network, in order.
    shm_mib: int = ROOMY_SHM_MIB
    disk_mib: int | None = None  # If given, the working folder is a disk of this size.
    memory_mib: int | None = None  # Its limit, where the runtime offers Need.POD.


ONE_NODE = (NodeSpec(nics=(("eth0", CLUSTER),)),)


ServerKind = tuple[bool, tuple[tuple[str, str], ...]]  # A spec's `warm` and `variables`, which are fixed as it starts.


@dataclass(frozen=True)
class Spec:
    """The nodes that one job needs."""

    nodes: tuple[NodeSpec, ...]
    image: str | None = None
    warm: bool = True
    variables: tuple[tuple[str, str], ...] = ()  # Set before a node's interpreter starts.
    gpus_per_node: int = 0  # Real ones.
    libraries: tuple[Path, ...] = ()  # The folders of the simulated GPUs' libraries, which `variables` name.
    shm_needed_mib: int = 0  # By all its nodes together.
    shares_memory: bool = False  # Its collectives meet in memory, so its nodes must be on one host.
    shares_files: bool = False  # All its nodes must see what any writes below `Cluster.exchange`.
    folders: tuple[Path, ...] = ()  # The user's, which the job reads.
    needs: frozenset[Need] = frozenset()  # Those of the runtime's offers that the job takes up.


class Platform(Protocol):
    """What runs the nodes, where it can act on them by itself and keeps a record of that."""

    def may_end(self, node: int) -> None:
        """If this node goes, that is the scenario's doing."""

    def evict(self, node: int, launcher: int) -> None: ...

    def record(self, node: int) -> Pod:
        """Once the node's own evidence has closed."""


@dataclass
class Cluster:
    """Running nodes. Each agent has its `ready` and its `hello`."""

    agents: list[AgentLink]
    addresses: list[str]  # Each node's, on the cluster network. c10d numbers nodes by them, sorted as text.
    interfaces: list[str]  # Each node's NIC there.
    gpus: list[list[str]]  # Each node's, as CUDA_VISIBLE_DEVICES names them. A GPU that is shared repeats.
    py_spy: str | None = None
    moved: dict[Path, str] = field(default_factory=dict)  # Folders of the spec that nodes see under another path.
    exchange: str | None = None  # Where simulated GPUs meet, if not above node 0's own folder.
    nobody: str | None = None  # An address that no host has, if not one beside the nodes' own.
    platform: Platform | None = None

    def locate(self, path: Path) -> str:
        """A path below one of the spec's folders, as the nodes see it."""
        for here, there in self.moved.items():
            if path.is_relative_to(here):
                return str(there / path.relative_to(here))
        return str(path)


class Runtime(ABC):
    """Its constructor raises InputError, with the remedy, if it cannot work here. All methods are thread-safe."""

    name: str  # As it is registered.
    offers: ClassVar[frozenset[Need]] = frozenset()  # Of OWN_NETWORK, OWN_MOUNTS, SEPARATE_HOSTS and POD.
    is_local: ClassVar[bool] = True  # Nodes can run any Python of this machine.
    hides_devices: ClassVar[bool] = False  # A GPU that works on this machine may still not work in a node.

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @classmethod
    def remove_leftovers(cls) -> list[str]:
        """What killed runs left behind, for `faultbox clean`. Returns its names."""
        return []

    @property
    def gpus_were_asked_for(self) -> bool:
        return self.settings.gpus is not None

    @cached_property
    def _gpu_complaints(self) -> dict[str | None, str | None]:
        return {}

    @abstractmethod
    def interpreter(self, image: str | None) -> Interpreter:
        """Raises Skip if this runtime cannot run that image."""

    @abstractmethod
    def gpu_mode(self, nodes: int, gpus_per_node: int) -> Literal["real", "shared"] | None:
        """How real GPUs would back a job of this shape. None if there are none. Raises NoUsableGpus."""

    def gpu_complaint(self, image: str | None) -> str | None:
        """Why a job could not use the GPUs that are listed, as with a driver that is too old. Found by trying, once."""
        complaints = self._gpu_complaints
        if image not in complaints:
            try:
                with self.start(Spec(ONE_NODE, image, warm=False, gpus_per_node=1)) as cluster:
                    complaints[image] = cluster.agents[0].call("gpu_complaint", device=cluster.gpus[0][0])
            except Skip as reason:
                complaints[image] = str(reason)
        return complaints[image]

    def free_shm_mib(self) -> int | None:
        """None where each node gets a /dev/shm of its own, or its size is not known."""
        return None

    @abstractmethod
    def start(self, spec: Spec) -> AbstractContextManager[Cluster]:
        """Nothing of the job outlives the context. Raises Skip, HarnessError or Interrupted."""

    @abstractmethod
    def warm_up(self, spec: Spec) -> None:
        """Begin, without waiting, whatever `start` will have to wait for."""

    @abstractmethod
    def capacity(self, spec: Spec) -> int:
        """How many jobs like this one should run side by side."""

    @abstractmethod
    def close(self) -> None: ...
