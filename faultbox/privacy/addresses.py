"""Addresses and serial numbers. Disguised IP addresses share the same subnets, since detectors compare those."""

import hashlib
import secrets
from collections.abc import Iterator
from functools import cache
from ipaddress import ip_address

from faultbox.privacy.search import Telltale
from faultbox.privacy.settings import QUOTE, any_case, settings

_MAC = r"[0-9a-fA-F]{2}(?::[0-9a-fA-F]{2}){5,19}|[0-9a-fA-F]{2}(?:-[0-9a-fA-F]{2}){5}"  # InfiniBand's are longer.
_IPV6 = r"(?i:[23f][0-9a-f]{3}(?:(?::[0-9a-f]{1,4}){7}(?::[0-9]{1,5})?|(?::[0-9a-f]{1,4}){0,6}::[0-9a-f:]{1,35}))"
_SERIAL = any_case("serial serial_number guid uuid machine_id boot_id")


def _address(text: str) -> Iterator[tuple[str, str]]:
    if disguise(text) != text:
        yield "address", text


ADDRESS_TELLTALES = [
    # Not a version, such as 12.4.5.8 after `==` or a CUDA package's name, nor part of a longer run of numbers.
    Telltale(
        r"(?:(?:nvidia|libcu|cudnn)[\w-]{0,40}(?: {1,60}|-)[\d.]{7,20}|(?:(?<![0-9A-Za-z])|(?<=\\[nt])|(?<=\dm))"
        r"(?<![0-9]\.)(?<!\.so\.)(?<!==)(?P<address>(?:[0-9]{1,3}\.){3}[0-9]{1,3})(?![0-9]|\.[0-9]))",
        landmark=r"\.[0-9]+\.[0-9]+\.[0-9]+(?:\.[0-9])?",
        address=_address,
    ),
    # Global, unique-local and link-local ones. C++ names such as c10::add would pass for the rest.
    Telltale(rf"(?<![\w.])(?<![0-9a-f:]:)(?P<address>{_IPV6})(?<!:)(?!\w)", address=_address),
    Telltale(r"(?i:guid):?[ \t]{1,40}(?P<id>0x[0-9a-f]{16}|[0-9a-f]{4}(?::[0-9a-f]{4}){3})"),
    Telltale(r"(?:0000:){5}ffff:(?P<id>[0-9a-f]{4}:[0-9a-f]{4})"),  # An IPv4 address, in a RoCE port's GID.
    Telltale(rf"(?<![\w:-])(?P<mac>{_MAC})(?![\w:-])|(?:enx|wlx)(?P<mac2>[0-9a-f]{{12}})"),
    Telltale(r"(?P<id>(?:GPU|MIG)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})|/subscriptions/(?P<id2>[0-9a-f-]{36})"),
    *(Telltale(pattern) for pattern in settings(_SERIAL, rf"(?:{QUOTE})?(?=[\w:-]*\d)(?P<id>[\w:-]{{8,64}})")),
]

_KEPT_BITS = {4: 8, 6: 16}  # Enough that no disguise is a loopback or multicast address.
_KEY = secrets.token_bytes(16)  # Never stored, so a disguise cannot be undone.


@cache
def disguise(text: str) -> str:
    """Each bit is flipped or not by a keyed hash of the bits before it, as in Crypto-PAn."""
    try:
        address = ip_address(text)
    except ValueError:
        host, _, port = text.rpartition(":")  # NCCL and Gloo do not always bracket an IPv6 address.
        return f"{disguise(host)}:{port}" if host and port.isdigit() else text
    if address.is_loopback or address.is_unspecified or address.is_multicast or text.startswith("255."):
        return text
    value, free_bits = int(address), address.max_prefixlen - _KEPT_BITS[address.version]
    flips = 1 << (free_bits - 1)  # One is certain, so that no address stays as it was.
    for bit in range(free_bits - 1):
        flips |= (hashlib.blake2s(b"%d %d" % (bit, value >> (bit + 1)), key=_KEY).digest()[0] & 1) << bit
    return str(type(address)(value ^ flips))
