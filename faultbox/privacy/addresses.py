"""Disguise IP addresses so that those which shared a subnet still do. Detectors compare subnets."""

import hashlib
import re
import secrets
from functools import cache
from ipaddress import ip_address

# Not a version, such as 12.4.5.8 after `==`, nor part of a longer run of numbers.
IPV4 = re.compile(r"(?<![0-9A-Za-z])(?<![0-9]\.)(?<!\.so\.)(?<!==)(?:[0-9]{1,3}\.){3}[0-9]{1,3}(?![0-9]|\.[0-9])")
# Global, unique-local and link-local ones. C++ names such as c10::add would pass for the rest.
IPV6 = re.compile(r"(?<![\w:])[23f][0-9a-f]{3}:[0-9a-f:]{2,34}(?<!:)(?!\w)", re.IGNORECASE)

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
