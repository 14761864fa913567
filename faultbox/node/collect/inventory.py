"""What an operator would note about a node: its sockets and the variables that steer the stack."""

from __future__ import annotations

import contextlib
import os
import re
import socket
import struct
from typing import Any, Iterable, Iterator, Mapping

_RELEVANT = re.compile(
    r"(NCCL|GLOO|TORCH_NCCL|TORCH_DISTRIBUTED)_\w+|MASTER_(ADDR|PORT)|(LOCAL_|GROUP_|NODE_)?RANK|(LOCAL_)?WORLD_SIZE"
    r"|CUDA_VISIBLE_DEVICES"
)
_SECRET = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|KEY")
_LISTEN, _SYN_SENT = "0A", "02"


def relevant_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Never the whole environment: bundles get attached to public bug reports."""
    names = sorted(name for name in environment if _RELEVANT.fullmatch(name) and not _SECRET.search(name))
    return {name: environment[name] for name in names}


def _sockets() -> Iterator[list[str]]:
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with contextlib.suppress(FileNotFoundError), open(table) as file:
            yield from (line.split() for line in file.readlines()[1:])


def _endpoint(field: str) -> str:
    words, port = field.split(":")
    packed = b"".join(struct.pack("=I", int(word, 16)) for word in re.findall(".{8}", words))
    address = socket.inet_ntop(socket.AF_INET if len(packed) == 4 else socket.AF_INET6, packed)
    return f"{address.replace('::ffff:', '')}:{int(port, 16)}"


def listeners(port: int) -> dict[str, str]:
    """The address of each socket that listens on the port, by the socket's inode."""
    rows = (row for row in _sockets() if row[3] == _LISTEN and row[1].endswith(f":{port:04X}"))
    return {row[9]: _endpoint(row[1]).rpartition(":")[0] for row in rows}


def listening_ports(pid: int) -> set[int]:
    own = sockets_of([pid])
    return {int(row[1].rpartition(":")[2], 16) for row in _sockets() if row[3] == _LISTEN and row[9] in own}


def sockets_of(pids: Iterable[int]) -> set[str]:
    """The inodes of the sockets that these processes hold."""
    inodes = set()
    for pid in pids:
        with contextlib.suppress(OSError):
            for entry in list(os.scandir(f"/proc/{pid}/fd")):
                with contextlib.suppress(OSError):
                    inodes.update(re.findall(r"^socket:\[(\d+)", os.readlink(entry.path)))
    return inodes


def retransmission_timeouts() -> int:
    """How often any connection of this network has waited in vain for an acknowledgement."""
    with contextlib.suppress(FileNotFoundError), open("/proc/net/netstat") as file:
        return int(dict(zip(file.readline().split(), file.readline().split())).get("TCPTimeouts", 0))
    return 0


def unacknowledged_connections() -> list[dict[str, Any]]:
    """Connections with data in flight, which the kernel keeps after their process has gone; and unanswered dials."""
    rows = [(row, int(row[4].split(":")[0], 16)) for row in _sockets() if row[3] != _LISTEN]
    return [
        {
            "local": _endpoint(row[1]),
            "remote": _endpoint(row[2]),
            "unacknowledged_bytes": queued,
            "retransmits": int(row[6], 16),
        }
        for row, queued in rows
        if queued > 1 or (row[3] == _SYN_SENT and int(row[6], 16))  # A FIN counts as one byte, and so does a SYN.
    ]
