"""What runs for the whole suite in a container, in a pod or on a node of Slurm's.

Each line of its input and output is `@N MESSAGE`, and an empty message ends a channel. Channel 0 is the resident's
own. Each of the others leads to a server (server.py), of which there is one for each set of variables that torch is
imported under. They share the streams because before Slurm 22.05, steps cannot share GPUs.
"""

from __future__ import annotations

import contextlib
import io
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import threading
import time
from pathlib import Path
from typing import IO, cast

from . import container, links, linux
from .actions import Actions
from .container_state import lasting_state
from .describe import describe
from .messages import MethodCall, NodeSurvey, decode, encode
from .protocol import STARTUP_FOLDER, Methods, by_name, reply_to

# A script or a framework would take this step's layout, of one task, for the job's.
_STEP_LAYOUT = re.compile(r"SLURM_(?!CONF|CLUSTER_NAME|JOB_ID)\w+|(PMIX?|OMPI)_\w+|(GLOO|NCCL)_SOCKET_IFNAME")
_STAMPED = (".py", ".sh", ".so", ".yaml", ".yml")


def stamp(folder: str) -> list[list[object]] | None:
    """Alike on two hosts that see the same folder. Logs and results, which change meanwhile, are left out."""
    try:
        files = sorted(path for path in Path(folder).iterdir() if path.suffix in _STAMPED and path.is_file())
        return [[path.name, path.stat().st_size, int(path.stat().st_mtime)] for path in files]
    except OSError:
        return None


class Resident(Actions):
    """It inherits the methods for listening and dialling. An image's own variables are no outer job's."""

    def __init__(self, home: str, has_outer_job: bool) -> None:
        super().__init__(home)
        self._home, self._has_outer_job = home, has_outer_job
        self._folders = [home]
        self._servers: dict[int, IO[bytes]] = {}
        self._writing = threading.Lock()

    def methods(self) -> Methods:
        own = by_name(stamp, self.make_folder, self.unpack, self.loader_complaint, self.start_server, self.ping)
        for_containers = by_name(container.empty, container.add_dead_ends, container.rewire, lasting_state, self.write)
        return {**super().methods(), **own, **for_containers}

    def make_folder(self, path: str) -> list[object]:
        """Returns what is equal on two nodes only if a file that both map there is the same memory."""
        Path(path).mkdir(0o700, exist_ok=True)  # Nodes may share their temporary folder.
        status = os.lstat(path)
        if status.st_uid != os.geteuid():
            raise PermissionError(f"{path} belongs to another user")
        self._folders.append(path)
        return _identity(status)

    def write(self, path: str, text: str) -> None:
        Path(path).write_text(text)

    def unpack(self, archive: bytes, path: str) -> None:
        staging = Path(tempfile.mkdtemp(dir=Path(path).parent))
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            tar.extraction_filter = lambda member, _: member  # These are the user's own files, links and all.
            tar.extractall(staging)
        try:
            staging.rename(path)
        except OSError:
            if not Path(path).is_dir():  # Or else a node that shares the folder was first.
                raise

    def loader_complaint(self, variables: dict[str, str]) -> str | None:
        """A library that cannot be preloaded only draws a warning, and the job would fail for want of it."""
        trial = subprocess.run([sys.executable, "-I", "-c", ""], env=self._environment(variables), capture_output=True)
        complaint = trial.stderr.decode(errors="replace").strip().partition("\n")[0]
        return complaint if trial.returncode or "ld.so" in complaint else None

    def start_server(self, channel: int, warm: bool, variables: dict[str, str]) -> None:
        server = subprocess.Popen(
            [sys.executable, "-m", "faultbox_node.server", "warm" if warm else "cold", "one"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self._environment(variables),
        )
        self._servers[channel] = cast(IO[bytes], server.stdin)
        threading.Thread(target=self._relay, args=(channel, server), daemon=True).start()

    def ping(self) -> None:
        pass

    def _environment(self, variables: dict[str, str]) -> dict[str, str]:
        outer = set(filter(_STEP_LAYOUT.fullmatch, os.environ)) if self._has_outer_job else ()
        environment = {name: value for name, value in os.environ.items() if name not in outer}
        for name, value in {**variables, "PYTHONPATH": STARTUP_FOLDER}.items():
            joins = name in ("LD_PRELOAD", "LD_LIBRARY_PATH", "PYTHONPATH") and environment.get(name)
            environment[name] = f"{value}:{environment[name]}" if joins else value
        return {**environment, "TMPDIR": self._home}

    def _relay(self, channel: int, server: subprocess.Popen[bytes]) -> None:
        for line in server.stdout or ():
            if line.endswith(b"\n"):
                self._write(channel, line)
        self._write(channel, b"\n")
        server.wait()

    def _write(self, channel: int, line: bytes) -> None:
        with self._writing, contextlib.suppress(BrokenPipeError):
            sys.stdout.buffer.write(b"@%d %s" % (channel, line))
            sys.stdout.buffer.flush()

    def _beat(self) -> None:
        while True:
            time.sleep(5)
            self._write(0, b"alive\n")

    def _serve(self) -> None:
        self._write(0, encode(_survey()))
        threading.Thread(target=self._beat, daemon=True).start()
        methods = self.methods()
        for line in sys.stdin.buffer:
            label, _, message = line.partition(b" ")
            channel = int(label[1:])
            with contextlib.suppress(BrokenPipeError):
                if channel == 0 and isinstance(call := decode(message), MethodCall):
                    self._write(0, encode(reply_to(call, methods)))
                elif channel in self._servers and message == b"\n":
                    self._servers.pop(channel).close()
                elif channel in self._servers:
                    self._servers[channel].write(message)
                    self._servers[channel].flush()

    def run(self) -> None:
        """Until the input ends or Slurm says so. Not every site tracks a step's processes with cgroups."""
        linux.adopt_orphans()
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
        try:
            self._serve()
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            linux.kill_descendants()
            for folder in self._folders:
                shutil.rmtree(folder, ignore_errors=True)
            self._writing.acquire()  # An interpreter that exits while a thread is writing aborts.


def _identity(status: os.stat_result) -> list[object]:
    return [Path("/proc/sys/kernel/random/boot_id").read_text(), status.st_dev, status.st_ino]


def _survey() -> NodeSurvey:
    granted = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    programs = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    return NodeSurvey(
        interpreter=describe(),
        interfaces=links.interfaces(),
        network=_identity(Path("/proc/self/ns/net").stat()),
        known_by=_own_addresses(),
        site_interface=os.environ.get("NCCL_SOCKET_IFNAME") or os.environ.get("GLOO_SOCKET_IFNAME"),
        gpus=[gpu for gpu in granted if re.fullmatch(r"\d+|(GPU|MIG)-.+", gpu)],
        temporary=tempfile.gettempdir(),
        py_spy=shutil.which("py-spy", path=programs),
    )


def _own_addresses() -> list[str]:
    """What this node's name stands for, and the address from which it talks to `srun`."""
    addresses = []
    with contextlib.suppress(OSError):
        addresses += socket.gethostbyname_ex(socket.gethostname())[2]
    with contextlib.suppress(OSError, KeyError), socket.socket(type=socket.SOCK_DGRAM) as route:
        route.connect((os.environ["SLURM_LAUNCH_NODE_IPADDR"], 9))  # This sends nothing.
        addresses.append(route.getsockname()[0])
    return addresses
