"""One class for each way in which a job gets its GPUs: what it offers, and the variables that bring it about."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from faultbox.gpu import standin
from faultbox.gpu.compute import Kernel
from faultbox.gpu.nccl import Nccl
from faultbox.gpu.nccl.variables import VARIABLES as NCCL_ON_THE_CPU
from faultbox.model.gpu_names import Collectives, GpuModeName
from faultbox.node.simulation import STOP_PREFIX

Variables = dict[str, str | None]  # None unsets.


@dataclass(frozen=True)
class NodeGpus:
    """One node's part in a job."""

    index: int
    visible: int  # How many GPUs the scenario shows it.
    one_for_all: bool  # All its ranks take the first.
    lent: Sequence[str]  # Real ones, as CUDA_VISIBLE_DEVICES names them. One that is shared repeats.
    exchange: str  # A folder that all nodes see.
    is_own_host: bool  # If not, it has the host name of the other nodes.
    has_own_network: bool


class GpuMode(ABC):
    name: ClassVar[GpuModeName]
    collectives: ClassVar[Collectives]
    is_real: ClassVar[bool] = False  # Ranks use this machine's GPUs, and spin while they wait.
    has_transport: ClassVar[bool] = True  # Collectives cross the nodes' network.

    @property
    def backend(self) -> str:
        return "gloo" if self.collectives == "gloo" else "nccl"

    @property
    def folders(self) -> tuple[Path, ...]:
        """Of the libraries that its variables name, which nodes must see."""
        return ()

    @property
    def versions(self) -> dict[str, str]:
        return {}

    @property
    def hurrying_variables(self) -> dict[str, str]:
        """Those that bring a verdict sooner. No job gets them under `recovery`."""
        return {}

    def startup_variables(self) -> dict[str, str]:
        """Those that must be set before the interpreter starts."""
        return {}

    @abstractmethod
    def node_variables(self, node: NodeGpus) -> Variables: ...

    def rank_variables(self, node: NodeGpus, local_rank: int) -> Variables:
        return {}

    def own_failure(self, line: str) -> str | None:
        """If this line of a log says that the simulation has given up, its words."""
        return None


class NoGpus(GpuMode):
    name, collectives = "none", "gloo"

    def node_variables(self, node: NodeGpus) -> Variables:
        return {"CUDA_VISIBLE_DEVICES": ""}


@dataclass(frozen=True)
class SimulatedGpus(GpuMode):
    """With the stand-in's own collectives, which meet in shared memory."""

    name: ClassVar[GpuModeName] = "simulated"
    collectives: ClassVar[Collectives] = "stand-in"
    has_transport: ClassVar[bool] = False

    stand_in: Path
    kernel: Kernel
    memory_mib: int

    @property
    def libraries(self) -> tuple[Path, ...]:
        return (self.stand_in,)

    @property
    def folders(self) -> tuple[Path, ...]:
        return tuple(library.parent for library in (*self.libraries, self.kernel.library))

    def startup_variables(self) -> dict[str, str]:
        return standin.preload_variables(*self.libraries) | self.kernel.variables

    def node_variables(self, node: NodeGpus) -> Variables:
        return {"CUDA_VISIBLE_DEVICES": None, **standin.node_variables(node.visible, node.exchange, self.memory_mib)}

    def own_failure(self, line: str) -> str | None:
        _, mark, reason = line.partition(STOP_PREFIX)
        return mark + reason or None


_NCCL = {"NCCL_DEBUG": "WARN"}


@dataclass(frozen=True)
class NcclOnSimulatedGpus(SimulatedGpus):
    collectives: ClassVar[Collectives] = "nccl"
    has_transport: ClassVar[bool] = True

    nccl: Nccl

    @property
    def libraries(self) -> tuple[Path, ...]:
        return self.nccl.library, self.stand_in

    @property
    def versions(self) -> dict[str, str]:
        return {"nccl": self.nccl.version}

    @property
    def hurrying_variables(self) -> dict[str, str]:
        return {"NCCL_RUNTIME_CONNECT": "0"}  # Or a rank can wait outside any collective, where no watchdog looks.

    def node_variables(self, node: NodeGpus) -> Variables:
        host = {} if node.is_own_host else {"NCCL_HOSTID": f"node{node.index}"}
        return {**super().node_variables(node), **_NCCL, **NCCL_ON_THE_CPU, **host}


# Every network namespace sees the host's InfiniBand, over which NCCL would go round a fault in the node's own network.
_SOCKETS_ONLY = {
    "NCCL_NET": "Socket",
    "NCCL_IB_DISABLE": "1",
    "NCCL_NET_PLUGIN": "none",
    "NCCL_MNNVL_ENABLE": "0",
    "NCCL_NVLS_ENABLE": "0",
}


class RealGpus(GpuMode):
    name: ClassVar[GpuModeName] = "real"
    collectives = "nccl"
    is_real = True

    def node_variables(self, node: NodeGpus) -> Variables:
        visible = {"CUDA_VISIBLE_DEVICES": ",".join(dict.fromkeys(node.lent[: node.visible]))}
        return {**visible, **_NCCL, **(_SOCKETS_ONLY if node.has_own_network else {})}


class SharedGpus(RealGpus):
    """Fewer GPUs than ranks. Ranks that share one pose as separate hosts, so nothing but sockets may join them."""

    name = "shared"

    def node_variables(self, node: NodeGpus) -> Variables:
        return {**super().node_variables(node), **_SOCKETS_ONLY, "NCCL_CUMEM_HOST_ENABLE": "0", "NCCL_MAX_CTAS": "2"}

    def rank_variables(self, node: NodeGpus, local_rank: int) -> Variables:
        """A rank sees its GPU alone, as device 0. One that has no GPU keeps its bad ordinal."""
        if node.one_for_all:
            return {"NCCL_HOSTID": f"node{node.index}"}
        host: Variables = {"NCCL_HOSTID": f"node{node.index}-{local_rank}"}
        if local_rank >= node.visible:
            return host
        return host | {"CUDA_VISIBLE_DEVICES": node.lent[local_rank], "LOCAL_RANK": "0"}
