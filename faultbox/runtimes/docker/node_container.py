"""One running container, and the channel to the server in it."""

import contextlib
import secrets
import socket
import struct
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

from faultbox.node.messages import JobRequest, NodeRequest
from faultbox.plumbing.errors import HarnessError, Skip
from faultbox.runtimes.agent_link import AgentLink, job_on
from faultbox.runtimes.docker import gpu_requests
from faultbox.runtimes.docker.blueprint import Blueprint
from faultbox.runtimes.docker.engine import Engine, explanation, remove_container, trying_to
from faultbox.runtimes.docker.leftovers import RUN, Labels
from faultbox.runtimes.docker.networks import Network

_FRAME = struct.Struct(">BxxxI")  # Which stream, and how many bytes.
_STDOUT = 1


class _Streams:
    """A container's standard streams, which the engine sends over one socket in frames."""

    def __init__(self, engine: Engine, container: str) -> None:
        self._response: Any = engine.attach_socket(container, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
        self.socket: socket.socket = self._response._sock  # The SDK hands out only the reading half.
        self.socket.settimeout(None)
        self._errors = b""

    def lines(self) -> Iterator[bytes]:
        partial = bytearray()
        with self.socket.makefile("rb") as file:
            while len(header := file.read(_FRAME.size)) == _FRAME.size:
                stream, size = _FRAME.unpack(header)
                data = file.read(size)
                if stream != _STDOUT:
                    self._errors = (self._errors + data)[-2000:]
                    continue
                partial += data
                if b"\n" in data:
                    *lines, partial = partial.split(b"\n")
                    yield from map(bytes, lines)

    def why_it_ended(self) -> str:
        return self._errors.decode(errors="replace") or "its container, or the Docker engine, has stopped"

    def close(self) -> None:
        with self._response, self.socket, contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)


class _Condition(NamedTuple):
    """What outlasts a job."""

    changed_files: set[str]
    network_and_devices: dict[str, list[str]]


class NodeContainer:
    """Starts at once, on no network. It serves one job after another for as long as they leave it unchanged."""

    def __init__(self, engine: Engine, labels: Labels, blueprint: Blueprint) -> None:
        self.blueprint = blueprint
        self._engine = engine
        self._name = f"{labels[RUN]}-node{blueprint.index}-{secrets.token_hex(3)}"
        self._networks: list[str] = []
        self._when_new: _Condition | None = None
        with contextlib.ExitStack() as undo, trying_to("start a container"):
            settings = blueprint.host_settings(labels, engine.info() if blueprint.gpus else {})
            host_config = engine.create_host_config(**settings)
            engine.create_container(name=self._name, host_config=host_config, **blueprint.request(labels))
            undo.callback(remove_container, engine, self._name)
            streams = undo.enter_context(contextlib.closing(_Streams(engine, self._name)))
            self._start()
            self.agent = AgentLink(streams.lines(), streams.socket.sendall, streams.why_it_ended)
            self._undo = undo.pop_all()

    def _start(self) -> None:
        try:
            self._engine.start(self._name)
        except OSError as error:
            if self.blueprint.gpus and any(words in explanation(error) for words in gpu_requests.REFUSALS):
                raise Skip(f"Docker cannot give it GPUs ({explanation(error)}); {gpu_requests.REMEDY}") from None
            raise
        if self.blueprint.gpus:
            listing = self._engine.exec_start(self._engine.exec_create(self._name, gpu_requests.LIST_GPUS)["Id"])
            gpu_requests.check_listing(self.blueprint.gpus, listing.decode(errors="replace"))
        self._networks = ["none"]  # A network like any other, but that it tolerates no second one.

    def plug_in(self, addresses: dict[Network, str], stop: threading.Event) -> None:
        """Once the server is ready. In the order given, which is the order in which NCCL will find the NICs."""
        self.agent.await_ready(stop)
        with trying_to("connect a container"):
            # Built-in workloads write only to their own folders, and comparing costs more than their whole run.
            if self.blueprint.folders and self._when_new is None:
                self._connect(addresses)  # What the engine itself changes on the first occasion is no job's doing.
                with self._cleared():
                    self._when_new = self._condition()
            self._connect(addresses)

    def _connect(self, addresses: dict[Network, str]) -> None:
        self._unplug()
        for network, address in addresses.items():
            self._networks.append(network.id)
            self._engine.connect_container_to_network(self._name, network.id, ipv4_address=address)

    def _unplug(self) -> None:
        while self._networks:
            self._engine.disconnect_container_from_network(self._name, self._networks.pop())

    def begin(self, request: NodeRequest) -> None:
        """Send a job of this one node."""
        request.work = self.blueprint.work
        self.agent.send(JobRequest([request]))

    def reset(self) -> bool:
        """After a job. Returns whether the container is as good as new."""
        try:
            with self._cleared():
                if (new := self._when_new) is None:
                    return True
                now = self._condition()
                return now.changed_files <= new.changed_files and now.network_and_devices == new.network_and_devices
        except (OSError, HarnessError):
            return False

    @contextlib.contextmanager
    def _cleared(self) -> Iterator[None]:
        """Unplugged and tidied, with an agent to ask. See node/container.py."""
        self._unplug()
        self.begin(NodeRequest(self.blueprint.index, hosts="\n"))
        with job_on([self.agent]):
            yield

    def _condition(self) -> _Condition:
        return _Condition(self._changes(), self.agent.call("lasting_state"))

    def _changes(self) -> set[str]:
        """The files that differ from the image's, but for bytecode and the folders that lead to it."""
        changes = self._engine.diff(self._name) or ()
        paths = {str(change["Path"]) for change in changes}
        parents = {path.rpartition("/")[0] for path in paths}
        modified_folders = {str(change["Path"]) for change in changes if change["Kind"] == 0} & parents
        return {path for path in paths - modified_folders if "/__pycache__" not in path}

    def remove(self) -> None:
        with contextlib.suppress(OSError):  # With the engine gone, `faultbox clean` is the one to do it.
            self._undo.close()
