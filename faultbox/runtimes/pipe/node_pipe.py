"""The channels that one node's pipe carries: see node/resident.py for the other end."""

import contextlib
import itertools
import queue
import re
import threading
import time
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import IO, Any, Protocol

import msgspec

from faultbox.gpu.interpreter import Interpreter
from faultbox.node.messages import NodeSurvey
from faultbox.plumbing.errors import HarnessError
from faultbox.runtimes.agent_link import START_PATIENCE, AgentLink
from faultbox.runtimes.contract import ServerKind
from faultbox.runtimes.pipe import shipping
from faultbox.runtimes.pool import NodePool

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
from faultbox.node.resident import Resident
Resident(home, has_outer_job=True).run()
"""
_RUN_FIRST_FOUND = 'for python; do command -v "$python" >/dev/null && break; done; exec "$python" -c "$0"'
_LABEL = re.compile(rb"@(\d+) ")
_END = b"\n"
_SILENT_SECONDS = 45  # A scheduler takes minutes to give up on a node.


def resident_command(pythons: Sequence[str]) -> list[str]:
    """What a carrier must run on the node. The first of these interpreters that the node has is used."""
    return ["/bin/sh", "-c", _RUN_FIRST_FOUND, _BOOTSTRAP, *pythons]


class Carrier(Protocol):
    """Runs the resident on a node, as `srun` does with `resident_command`."""

    input: IO[bytes]

    @property
    def output(self) -> IO[bytes] | Generator[bytes]: ...

    def errors(self) -> str:
        """The end of what it has written to stderr."""

    def why_it_ended(self) -> str:
        """Why it has ended."""


class NoResident(HarnessError):
    """The carrier could not run it. The message says why."""


class _PipeChannel(AgentLink):
    def close(self) -> None:
        self._write(_END)


class NodePipe:
    """All methods are thread-safe."""

    survey: NodeSurvey  # These two once it has started.
    interpreter: Interpreter

    def __init__(self, node: str, carrier: Carrier) -> None:
        self.node = node
        self._carrier = carrier
        self._outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._inboxes: dict[int, queue.SimpleQueue[bytes]] = {}
        self._channels = itertools.count()
        self.servers = NodePool(self._start_server)  # A new one is still importing torch.
        self._copies: set[str] = set()
        self._lock = threading.RLock()
        self._silent_seconds = 0
        _, self.resident = self._open_channel(self.why_it_ended)
        for work in (self._write, self._read, self._notice_silence):
            threading.Thread(target=work, daemon=True).start()

    def await_start(self, stop: threading.Event) -> None:
        try:
            self.survey = self.resident.expect(NodeSurvey, START_PATIENCE, stop)
        except HarnessError as error:
            raise NoResident(self.why_it_ended() or error) from None
        self.interpreter = msgspec.convert(self.survey.interpreter, Interpreter)

    def answers(self) -> bool:
        with contextlib.suppress(HarnessError):
            self.call("ping")
            return True
        return False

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

    def hang_up(self) -> None:
        self._outbox.put(b"")

    def _start_server(self, kind: ServerKind) -> _PipeChannel:
        channel, server = self._open_channel(self._carrier.errors)
        self.call("start_server", channel=channel, warm=kind[0], variables=dict(kind[1]))
        return server

    def _open_channel(self, why_it_ended: Callable[[], str]) -> tuple[int, _PipeChannel]:
        channel = next(self._channels)
        inbox = self._inboxes[channel] = queue.SimpleQueue()
        lines = iter(inbox.get, _END)
        return channel, _PipeChannel(lines, lambda line: self._outbox.put(b"@%d %s" % (channel, line)), why_it_ended)

    def _write(self) -> None:
        """In a thread, so that a node which has stopped reading holds up no caller."""
        with contextlib.suppress(OSError), self._carrier.input as pipe:
            for data in iter(self._outbox.get, b""):
                pipe.write(data)
                pipe.flush()

    def _read(self) -> None:
        with contextlib.suppress(OSError, ValueError), contextlib.closing(self._carrier.output) as pipe:
            for line in pipe:
                self._silent_seconds = 0
                if (label := _LABEL.match(line)) and int(label[1]) in self._inboxes:
                    self._inboxes[int(label[1])].put(line[label.end() :])
                elif line.endswith(f"{_LISTENING}\n".encode()):  # A site's prologue may have left a line unfinished.
                    self._outbox.put(shipping.resident_archive() + b"\n")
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
