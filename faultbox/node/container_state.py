"""What a job can change in a container's network and devices that outlasts it, in a form to compare.

Counters and caches are left out, since ordinary traffic moves them.
"""

from __future__ import annotations

import array
import contextlib
import ctypes
import fcntl
import os
import socket
import stat
import struct
from typing import Iterator, NamedTuple

from .linux import libc
from .netlink import DUMP, NETFILTER, ROUTE, attribute, attributes, exchange, message

_IPSEC = 6
_NEEDS_NO_ARP, _PROXY = 0x40, 0x08
_ETHTOOL, _GET_FEATURES, _FEATURE_BLOCKS = 0x8946, 0x3A, 4
_GET_TABLE_INFO, _TABLE_INFO_BYTES = 64, 84


class _Listing(NamedTuple):
    request: int
    header: bytes  # Each answer starts with one of this size.
    moving: tuple[int, ...] = ()  # Attributes that hold counters or ages.
    protocol: int = ROUTE


_LISTINGS = {
    "links": _Listing(18, bytes(16), moving=(7, 23, 26)),  # The last also repeats the link's sysctls.
    "addresses": _Listing(22, bytes(8)),
    "routes": _Listing(26, bytes(12), moving=(12,)),
    "neighbours": _Listing(30, bytes(12), moving=(3,)),
    "proxied neighbours": _Listing(30, struct.pack("=10xBx", _PROXY)),
    "routing rules": _Listing(34, bytes(12)),
    "queues": _Listing(38, bytes(20), moving=(3, 4, 7)),
    "address labels": _Listing(74, struct.pack("=B11x", socket.AF_INET6)),
    "next hops": _Listing(106, bytes(8)),
    # A new container has none of these, so nothing in them needs to be told apart.
    "IPsec states": _Listing(0x12, b"", protocol=_IPSEC),
    "IPsec policies": _Listing(0x15, b"", protocol=_IPSEC),
    "IP sets": _Listing(6 << 8 | 7, bytes(4) + attribute(1, b"\6"), protocol=NETFILTER),
}


def lasting_state() -> dict[str, list[str]]:
    """Call it with no NIC plugged in."""
    sources = {name: _entries(listing) for name, listing in _LISTINGS.items()}
    sources.update(settings=_settings(), offloads=_offloads(), iptables=_legacy_tables(), devices=_devices())
    return {name: sorted(_as_far_as_known(entries)) for name, entries in sources.items()}


def _as_far_as_known(entries: Iterator[str]) -> Iterator[str]:
    with contextlib.suppress(OSError):  # What this kernel lacks, no job can have changed.
        yield from entries


def _entries(listing: _Listing) -> Iterator[str]:
    size = len(listing.header)
    for body in exchange(listing.protocol, message(listing.request, DUMP, listing.header)):
        if listing is _LISTINGS["neighbours"] and struct.unpack_from("=8xH", body)[0] == _NEEDS_NO_ARP:
            continue  # Traffic on loopback makes these.
        if listing.moving:
            kept = (attribute(kind, value) for kind, value in attributes(body[size:]) if kind not in listing.moving)
            body = body[:size] + b"".join(kept)
        yield body.hex()


def _settings() -> Iterator[str]:
    sysctls = (os.path.join(folder, name) for folder, _, names in os.walk("/proc/sys/net") for name in names)
    for path in (*sysctls, "/proc/net/dev_mcast", "/etc/hostname"):  # The engine's list of changed files lacks that.
        # Some can only be written, and some only count.
        with contextlib.suppress(OSError), open(path, "rb") as file:
            if os.fstat(file.fileno()).st_mode & stat.S_IWUSR or not path.startswith("/proc/sys/"):
                yield f"{path} {file.read()!r}"


def _offloads() -> Iterator[str]:
    """`ethtool --show-features lo`."""
    features = array.array("I", [_GET_FEATURES, _FEATURE_BLOCKS, *[0] * 4 * _FEATURE_BLOCKS])
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _ETHTOOL, struct.pack("16sP16x", b"lo", features.buffer_info()[0]))
    yield features.tobytes().hex()


def _legacy_tables() -> Iterator[str]:
    """The size of each table of iptables-legacy, which a flush of nftables does not reach."""
    families = (("ip", socket.AF_INET, socket.IPPROTO_IP), ("ip6", socket.AF_INET6, socket.IPPROTO_IPV6))
    for prefix, family, level in families:
        with open(f"/proc/net/{prefix}_tables_names", "rb") as file:
            names = file.read().split()
        for name in names:
            info, size = ctypes.create_string_buffer(name, _TABLE_INFO_BYTES), ctypes.c_uint(_TABLE_INFO_BYTES)
            with socket.socket(family, socket.SOCK_RAW, socket.IPPROTO_RAW) as raw:
                libc.getsockopt(raw.fileno(), level, _GET_TABLE_INFO, info, ctypes.byref(size))
            yield f"{prefix} {info.raw.hex()}"


def _devices() -> Iterator[str]:
    for folder, folders, names in os.walk("/dev"):
        for path in (folder, *(os.path.join(folder, name) for name in (*folders, *names))):
            found = os.lstat(path)
            written = found.st_mtime_ns if stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode) else 0
            yield f"{path!r} {found.st_ino} {found.st_mode} {found.st_uid} {found.st_gid} {found.st_rdev} {written}"
