"""One running container, and the pipe to faultbox's resident in it."""

import contextlib
import secrets
import socket
import threading
from collections.abc import Generator
from typing import IO, Any, NamedTuple

from faultbox.node.messages import NodeRequest
from faultbox.plumbing.errors import Skip
from faultbox.runtimes.docker import gpu_requests
from faultbox.runtimes.docker.blueprint import Blueprint
from faultbox.runtimes.docker.engine import Engine, explanation, remove_container, trying_to
from faultbox.runtimes.docker.leftovers import RUN, Labels
from faultbox.runtimes.docker.networks import Network
from faultbox.runtimes.pipe.node_pipe import NodePipe


class _Attachment:
    """A container's standard streams as a `Carrier`. The engine sends them over one socket, in frames."""

    def __init__(self, engine: Engine, container: str) -> None:
        self._response: Any = engine.attach_socket(container, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
        self._socket: socket.socket = self._response._sock  # The SDK hands out only the reading half.
        self._socket.settimeout(None)
        self._errors = b""
        self.input: IO[bytes] = self._socket.makefile("wb")
        self.output = self._lines()

    def _lines(self) -> Generator[bytes]:
        from docker.utils.socket import STDOUT, frames_iter

        partial = bytearray()
        for stream, data in frames_iter(self._socket, tty=False):  # type: ignore[no-untyped-call]
            if stream != STDOUT:
                self._errors = (self._errors + data)[-2000:]
                continue
            partial += data
            if b"\n" in data:
                *lines, partial = partial.split(b"\n")
                yield from (bytes(line) + b"\n" for line in lines)

    def errors(self) -> str:
        return self._errors.decode(errors="replace").strip() or "its container, or the Docker engine, has stopped"

    why_it_ended = errors

    def close(self) -> None:
        with self._response, self._socket, contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)


class _Condition(NamedTuple):
    """What outlasts a job."""

    changed_files: set[str]
    network_and_devices: dict[str, list[str]]


class NodeContainer:
    """Starts on no network. It serves one job after another for as long as they leave it unchanged."""

    def __init__(self, engine: Engine, labels: Labels, stop: threading.Event, blueprint: Blueprint) -> None:
        self._engine, self._stop, self._blueprint = engine, stop, blueprint
        self._name = f"{labels[RUN]}-{blueprint.host_name}-{secrets.token_hex(3)}"
        self._networks = ["none"]  # A network like any other, but that it tolerates no second one.
        self._when_new: _Condition | None = None
        with contextlib.ExitStack() as undo, trying_to("start a container"):
            settings = blueprint.host_settings(labels, engine.info() if blueprint.gpus else {})
            host_config = engine.create_host_config(**settings)
            engine.create_container(name=self._name, host_config=host_config, **blueprint.request(labels))
            undo.callback(remove_container, engine, self._name)
            self.pipe = NodePipe(self._name, undo.enter_context(contextlib.closing(_Attachment(engine, self._name))))
            undo.callback(self.pipe.hang_up)
            self._start()
            self.pipe.await_start(stop)
            if blueprint.server:
                self.pipe.servers.stock([blueprint.server])
            self._undo = undo.pop_all()

    @property
    def has_died(self) -> bool:
        return self.pipe.resident.gone

    def _start(self) -> None:
        gpus = self._blueprint.gpus
        try:
            self._engine.start(self._name)
        except OSError as error:
            if gpus and any(words in explanation(error) for words in gpu_requests.REFUSALS):
                raise Skip(f"Docker cannot give it GPUs ({explanation(error)}); {gpu_requests.REMEDY}") from None
            raise
        if gpus:
            listing = self._engine.exec_start(self._engine.exec_create(self._name, gpu_requests.LIST_GPUS)["Id"])
            gpu_requests.check_listing(gpus, listing.decode(errors="replace"))

    def plug_in(self, addresses: dict[Network, str], wiring: NodeRequest) -> None:
        """In the order given, which is the order in which NCCL will find the NICs."""
        with trying_to("connect a container"):
            if self._when_new is None:
                # What the engine changes on the first occasion, and what importing torch does, is no job's doing.
                self._connect(addresses)
                if self._blueprint.server:
                    self.pipe.servers.share(self._blueprint.server).await_ready(self._stop)
                self._when_new = self._cleared()
            self._connect(addresses)
        self.pipe.call("rewire", node=wiring)

    def reset(self) -> bool:
        """After a job. Returns whether the container is as good as new."""
        if (new := self._when_new) is None or self._stop.is_set():
            return False
        now = self._cleared()
        return now.changed_files <= new.changed_files and now.network_and_devices == new.network_and_devices

    def _connect(self, addresses: dict[Network, str]) -> None:
        while self._networks:
            self._engine.disconnect_container_from_network(self._name, self._networks.pop())
        for network, address in addresses.items():
            self._networks.append(network.id)
            self._engine.connect_container_to_network(self._name, network.id, ipv4_address=address)

    def _cleared(self) -> _Condition:
        """Once it is unplugged and tidied. See node/container.py."""
        self._connect({})
        self.pipe.call("rewire", node=NodeRequest(0, self._blueprint.work))
        # Built-in workloads write only to their own folders, and the engine's list costs more than their whole run.
        return _Condition(self._changes() if self._blueprint.folders else set(), self.pipe.call("lasting_state"))

    def _changes(self) -> set[str]:
        """The files that differ from the image's, but for bytecode and the folders that lead to it."""
        changes = self._engine.diff(self._name) or ()
        paths = {str(change["Path"]) for change in changes}
        parents = {path.rpartition("/")[0] for path in paths}
        modified_folders = {str(change["Path"]) for change in changes if change["Kind"] == 0} & parents
        return {path for path in paths - modified_folders if "/__pycache__" not in path}

    def close(self) -> None:
        with contextlib.suppress(OSError):  # With the engine gone, `faultbox clean` is the one to do it.
            self._undo.close()
