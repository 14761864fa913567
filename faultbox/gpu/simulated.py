"""Get simulated GPUs ready for one interpreter."""

from collections.abc import Callable

from faultbox.gpu import compute, nccl, standin
from faultbox.gpu.interpreter import Interpreter
from faultbox.gpu.modes import NcclOnSimulatedGpus, SimulatedGpus
from faultbox.gpu.toolkit import toolkit_for


def simulated_gpus(
    interpreter: Interpreter, built: nccl.Nccl | None, memory_mib: int, notify: Callable[[str], None]
) -> SimulatedGpus:
    """Compiles what is not in the cache yet, but for NCCL. Raises Skip, with what to install."""
    toolkit = toolkit_for(interpreter)
    parts = standin.build(toolkit) / standin.LIBRARY, compute.build(interpreter, toolkit, notify), memory_mib
    return NcclOnSimulatedGpus(*parts, built) if built else SimulatedGpus(*parts)
