"""What the runtimes share whose nodes are forked on this machine."""

import contextlib
import os
import socket
import subprocess
import tempfile
import threading
from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import Literal

from faultbox.gpu.interpreter import Interpreter
from faultbox.gpu.pool import GpuPool
from faultbox.model.needs import Need
from faultbox.node.messages import JobRequest, NodeRequest
from faultbox.node.scratch import remove_abandoned
from faultbox.plumbing.errors import Skip
from faultbox.runtimes import host
from faultbox.runtimes.agent_link import AgentLink, job_on
from faultbox.runtimes.contract import Cluster, Runtime, ServerKind, Settings, Spec
from faultbox.runtimes.pool import NodePool


class _Server:
    """node/server.py, which forks any number of jobs. It ends when its socket closes, however that happens."""

    def __init__(self, python: str, kind: ServerKind) -> None:
        warm, variables = kind
        self._socket, far_end = socket.socketpair()
        self._errors = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self._starting = threading.Lock()
        with far_end:
            self._process = subprocess.Popen(
                [python, "-m", "faultbox_node.server", "warm" if warm else "cold", "many"],
                stdin=far_end.fileno(),
                stdout=far_end.fileno(),
                stderr=self._errors,
                env=host.with_variables(host.inherited_environment(), variables),
                cwd="/",
                start_new_session=True,  # Ctrl-C is for faultbox, which closes the evidence first.
            )
        self._control = self._agent_on(self._socket)

    @property
    def has_died(self) -> bool:
        return self._control.has_died

    def _agent_on(self, channel: socket.socket) -> AgentLink:
        def lines() -> Iterator[bytes]:
            with channel.makefile("rb") as file:
                yield from file

        return AgentLink(lines(), channel.sendall, self._why_it_ended)

    def _why_it_ended(self) -> str:
        size = os.fstat(self._errors.fileno()).st_size
        return os.pread(self._errors.fileno(), 2000, max(0, size - 2000)).decode(errors="replace")

    @contextlib.contextmanager
    def job(self, request: JobRequest, stop: threading.Event) -> Iterator[list[AgentLink]]:
        with self._starting:
            self._control.await_ready(stop)
        pairs = [socket.socketpair() for _ in request.nodes]
        with contextlib.ExitStack() as cleanup:
            for here, _ in pairs:
                cleanup.callback(_hang_up, here)
            try:
                socket.send_fds(self._socket, [b"."], [there.fileno() for _, there in pairs])
            finally:
                for _, there in pairs:
                    there.close()
            agents = [self._agent_on(here) for here, _ in pairs]
            for agent in agents:
                agent.ready = self._control.ready
            agents[0].send(request)
            with job_on(agents):
                yield agents

    def close(self) -> None:
        _hang_up(self._socket)
        self._process.wait()
        self._errors.close()


def _hang_up(channel: socket.socket) -> None:
    with channel, contextlib.suppress(OSError):
        channel.shutdown(socket.SHUT_RDWR)


class ForkingRuntime(Runtime):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._python = host.find_python(settings.python)
        self._stop = settings.stop
        self._gpus = GpuPool(settings.gpus, settings.stop, settings.notify)
        self._servers = NodePool(partial(_Server, self._python))
        host.describe(self._python)

    @classmethod
    def remove_leftovers(cls) -> list[str]:
        return remove_abandoned()

    @abstractmethod
    def _layout(self, spec: Spec) -> tuple[list[NodeRequest], list[str], list[str]]:
        """The request's nodes, their addresses and their interfaces."""

    def interpreter(self, image: str | None) -> Interpreter:
        if image is not None:
            raise Skip(f"it names the image {image}; run it with --runtime docker")
        return host.describe(self._python)

    def gpu_mode(self, nodes: int, gpus_per_node: int) -> Literal["real", "shared"] | None:
        return self._gpus.mode(nodes, gpus_per_node)

    def capacity(self, spec: Spec) -> int:
        if spec.gpus_per_node:
            return min(host.capacity(spec), self._gpus.capacity(len(spec.nodes), spec.gpus_per_node))
        return host.capacity(spec)

    def warm_up(self, spec: Spec) -> None:
        self._servers.stock([(spec.warm, spec.variables)])

    @contextlib.contextmanager
    def start(self, spec: Spec) -> Iterator[Cluster]:
        nodes, addresses, interfaces = self._layout(spec)
        request = JobRequest(nodes, isolate=Need.OWN_NETWORK in self.offers)
        with (
            self._gpus.lease(len(nodes), spec.gpus_per_node) as gpus,
            self._servers.share((spec.warm, spec.variables)).job(request, self._stop) as agents,
        ):
            yield Cluster(agents, addresses, interfaces, gpus, host.py_spy())

    def close(self) -> None:
        self._servers.close()
