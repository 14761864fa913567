"""The channels that one node's pipe carries: see resident.py for the other end."""

import contextlib
import itertools
import queue
import re
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Protocol

from faultbox.node.messages import NodeSurvey
from faultbox.runtimes.agent_link import START_PATIENCE, AgentLink
from faultbox.runtimes.pipe import shipping

# Nothing is sent before this line comes. A command that ends with input unread may have its connection reset,
# and that can drop what it wrote last: the reason why it could not start.
_LISTENING = "faultbox is listening"
# Takes the resident from the first line of its input, so that nothing has to be installed or shared.
_BOOTSTRAP = f"""\
import base64, io, sys, tempfile, zipfile
if sys.version_info < (3, 8):
    sys.exit("faultbox needs Python 3.8 or later on the nodes; choose one with --python")
print("{_LISTENING}")
sys.stdout.flush()
archive = zipfile.ZipFile(io.BytesIO(base64.b64decode(sys.stdin.buffer.readline())))
home = tempfile.mkdtemp(prefix="faultbox-")
archive.extractall(home)
sys.path.insert(0, home)
from resident import Resident
Resident(home).run()
"""
_RUN_FIRST_FOUND = 'for python; do command -v "$python" >/dev/null && break; done; exec "$python" -c "$0"'
_LABEL = re.compile(rb"@(\d+) ")
_END = b"\n"
_SILENT_SECONDS = 45  # A scheduler takes minutes to give up on a node.


def resident_command(pythons: Sequence[str]) -> list[str]:
    """What a carrier must run on the node. The first of these interpreters that the node has is used."""
    return ["/bin/sh", "-c", _RUN_FIRST_FOUND, _BOOTSTRAP, *pythons]


class Carrier(Protocol):
    """Runs `resident_command` on a node, as `srun` does."""

    input: IO[bytes]
    output: IO[bytes]

    def errors(self) -> str:
        """The end of what it has written to stderr."""

    def why_it_ended(self) -> str:
        """Why it has ended."""

    def finish(self, patience: float) -> None: ...


class NodePipe:
    """All methods are thread-safe."""

    survey: NodeSurvey

    def __init__(self, node: str, carrier: Carrier) -> None:
        self.node = node
        self._archive = shipping.resident_archive()
        self._carrier = carrier
        self._outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._inboxes: dict[int, queue.SimpleQueue[bytes]] = {}
        self._channels = itertools.count()
        self._servers: dict[object, tuple[int, AgentLink]] = {}
        self._copies: set[str] = set()
        self._lock = threading.RLock()
        self._silent_seconds = 0
        _, self.resident = self._open_channel(self.why_it_ended)
        for work in (self._write, self._read, self._notice_silence):
            threading.Thread(target=work, daemon=True).start()

    def await_start(self, stop: threading.Event) -> None:
        self.survey = self.resident.expect(NodeSurvey, START_PATIENCE, stop)

    def why_it_ended(self) -> str:
        if self._silent_seconds >= _SILENT_SECONDS:
            return f"no word from it for {_SILENT_SECONDS} s"
        return self._carrier.why_it_ended()

    def call(self, method: str, /, **arguments: Any) -> Any:
        with self._lock:
            return self.resident.call(method, **arguments)

    def copy(self, folder: Path, path: str) -> None:
        with self._lock:
            if path not in self._copies:
                self.call("unpack", archive=shipping.folder_archive(folder), path=path)
                self._copies.add(path)

    def server(self, warm: bool, variables: Mapping[str, str]) -> AgentLink:
        """The node's server for jobs like this. A new one is still importing torch."""
        key = warm, *variables.items()
        with self._lock:
            if key not in self._servers or self._servers[key][1].gone:
                channel, agent = self._open_channel(self._carrier.errors)
                self.call("start_server", channel=channel, warm=warm, variables=variables)
                self._servers[key] = channel, agent
            return self._servers[key][1]

    def retire(self, server: AgentLink) -> None:
        with self._lock:
            for key in [key for key, (_, agent) in self._servers.items() if agent is server]:
                self.call("stop_server", channel=self._servers.pop(key)[0])

    def hang_up(self) -> None:
        self._outbox.put(b"")

    def finish(self) -> None:
        """A resident that has not started yet reads no input, and so would not notice the hang-up."""
        self._carrier.finish(patience=15 if self.resident.has_answered and not self.resident.gone else 1)

    def _open_channel(self, why_it_ended: Callable[[], str]) -> tuple[int, AgentLink]:
        channel = next(self._channels)
        inbox = self._inboxes[channel] = queue.SimpleQueue()
        agent = AgentLink(
            iter(inbox.get, _END), lambda line: self._outbox.put(b"@%d %s" % (channel, line)), why_it_ended
        )
        return channel, agent

    def _write(self) -> None:
        """In a thread, so that a node which has stopped reading holds up no caller."""
        with contextlib.suppress(OSError), self._carrier.input as pipe:
            for data in iter(self._outbox.get, b""):
                pipe.write(data)
                pipe.flush()

    def _read(self) -> None:
        with self._carrier.output as pipe:
            # A site's prologue may have left its last line unfinished.
            if any(line.endswith(f"{_LISTENING}\n".encode()) for line in pipe):
                self._outbox.put(self._archive + b"\n")
            for line in pipe:
                self._silent_seconds = 0
                if (label := _LABEL.match(line)) and int(label[1]) in self._inboxes:
                    self._inboxes[int(label[1])].put(line[label.end() :])
        self._end_channels()

    def _notice_silence(self) -> None:
        """It counts its own ticks, so that a faultbox that was suspended does not blame the node."""
        while self._silent_seconds < _SILENT_SECONDS:
            time.sleep(1)
            if self.resident.gone:
                return
            self._silent_seconds += self.resident.has_answered
        self._end_channels()

    def _end_channels(self) -> None:
        for inbox in list(self._inboxes.values()):
            inbox.put(_END)
