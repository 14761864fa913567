"""Make a container, which may have served other jobs, look like a fresh node."""

from __future__ import annotations

import contextlib
import os
import shutil
import socket
import struct
from typing import Sequence

from . import firewall, links
from .messages import NicRequest, NodeRequest
from .netlink import ACK, DUMP, exchange, message

_SOCKETS, _LIST_SOCKETS, _DESTROY_SOCKET = 4, 20, 21
_ALL_BUT_LISTENING = 0xFFF & ~(1 << 10)  # The engine's resolver listens in every container.
_SOCKET_ID = slice(4, 52)


def rewire(node: NodeRequest) -> None:
    """Raises OSError if an earlier job left something that cannot be removed. With no NICs, that is all it is for."""
    firewall.drop_none()
    _drop_connections()
    _refuse_system_v_objects()
    empty(["/dev/shm", "/dev/mqueue", node.work])
    _name_nics(node.nics)
    links.delete_default_route()  # Engines before 25 add one even on an internal network.
    # The engine's resolver would pass unknown names on to the host's.
    for path, text in (("/etc/hosts", node.hosts), ("/etc/resolv.conf", "nameserver 127.0.0.1\n")):
        with open(path, "w") as file:
            file.write(text)


def _drop_connections() -> None:
    """`ss --kill`. A connection that was cut outlives its process, and would show in the next job's evidence."""
    for family, table in ((socket.AF_INET, "/proc/net/tcp"), (socket.AF_INET6, "/proc/net/tcp6")):
        if not _rows(table):
            continue
        query = struct.pack("=BBxxI", family, socket.IPPROTO_TCP, _ALL_BUT_LISTENING)
        for found in exchange(_SOCKETS, message(_LIST_SOCKETS, DUMP, query + bytes(48))):
            with contextlib.suppress(FileNotFoundError):  # It has closed since.
                exchange(_SOCKETS, message(_DESTROY_SOCKET, ACK, query + found[_SOCKET_ID]))


def _refuse_system_v_objects() -> None:
    if any(_rows(f"/proc/sysvipc/{kind}") for kind in ("shm", "sem", "msg")):
        raise OSError("an earlier job left System V objects")


def _rows(table: str) -> list[str]:
    try:
        with open(table) as file:
            return file.readlines()[1:]
    except FileNotFoundError:
        return []


def empty(folders: list[str | None]) -> None:
    for folder in filter(None, folders):
        for entry in os.scandir(folder) if os.path.isdir(folder) else ():
            (shutil.rmtree if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)


def add_dead_ends(nics: Sequence[NicRequest], barred: list[str]) -> None:
    """Beside the NIC that the container has. No route leads to the `barred` addresses."""
    for address in barred:
        links.bar(address)
    for nic in nics:
        _add_dead_end(nic, 0)


def _add_dead_end(nic: NicRequest, index: int) -> None:
    """A bridge with no port leads nowhere."""
    links.add_bridge(nic.name, index)
    links.add_address(nic.name, nic.address)
    links.set_up(nic.name)


def _name_nics(nics: Sequence[NicRequest]) -> None:
    """The engine has plugged in the shared ones, in order, under names of its own."""
    plugged = {nic.name: links.name_of(nic.address.split("/")[0]) for nic in nics if nic.segment is not None}
    for found in links.interfaces():
        if found["addresses"] and found["name"] not in ("lo", *plugged.values()):
            links.delete(found["name"])
    moves = [(old, f"moving{count}", new) for count, (new, old) in enumerate(plugged.items()) if old and old != new]
    for old, temporary, _ in moves:
        links.rename(old, temporary)
    for _, temporary, new in moves:
        links.rename(temporary, new)
    previous = "lo"
    for nic in nics:
        if nic.segment is None:
            # NCCL finds NICs by index, so it takes the next one that is free.
            taken = {index for index, _ in socket.if_nameindex()}
            index = socket.if_nametoindex(previous)
            while index in taken:
                index += 1
            _add_dead_end(nic, index)
        previous = nic.name
