"""Change a node's network as `ip` or `tc` would, which the image lacks. Usage: ip.py CHANGE"""

import socket
import struct
import sys


def attribute(kind, value):
    return struct.pack("=HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)


def number(kind, value):
    return attribute(kind, struct.pack("=I", value))


def link(*attributes, index=1, flags=0, changed=0):
    return 16, struct.pack("=BxHiII", 0, 0, index, flags, changed) + b"".join(attributes)


def blackhole(table, family=socket.AF_INET, to=b"\xc6\x33\x64\x07"):
    return 24, struct.pack("=8BI", family, 8 * len(to), 0, 0, table, 4, 0, 6, 0) + attribute(1, to)


def neighbour(state, flags):
    return 28, struct.pack("=B3xiHBB", socket.AF_INET, 1, state, flags, 0) + ADDRESS + attribute(2, bytes(6))


ADDRESS = attribute(1, socket.inet_aton("198.51.100.7"))
CHANGES = {
    "route": blackhole(254),
    "route-in-another-table": blackhole(77),
    "ipv6-route": blackhole(254, socket.AF_INET6, socket.inet_pton(socket.AF_INET6, "2001:db8::7")),
    "rule": (32, struct.pack("=8BI", socket.AF_INET, 32, 0, 0, 77, 0, 0, 1, 0) + ADDRESS),
    "loopback-down": link(changed=1),
    "loopback-mtu": link(number(4, 1400)),
    "loopback-address": (20, struct.pack("=4BI", socket.AF_INET, 32, 0, 0, 1) + attribute(2, ADDRESS[4:])),
    "loopback-queue": (36, struct.pack("=B3xiIII", 0, 1, 0, 0xFFFFFFFF, 0) + attribute(1, b"pfifo\0")),
    # /proc/sys is read-only in a container, but this sets net.ipv4.conf.lo.route_localnet all the same.
    "sysctl": link(attribute(26, attribute(socket.AF_INET, attribute(1, number(26, 1))))),
    "neighbour": neighbour(0x80, 0),
    "proxied-neighbour": neighbour(0x80, 0x08),
    "link": link(attribute(3, b"spare\0"), attribute(18, attribute(1, b"bridge\0")), index=0),
}

if __name__ == "__main__":
    kind, body = CHANGES[sys.argv[1]]
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW) as kernel:
        create_or_replace = 0x505 if kind != 16 else 0x405
        kernel.send(struct.pack("=IHHII", 16 + len(body), kind, create_or_replace, 0, 0) + body)
        sys.exit(-struct.unpack_from("=16xi", kernel.recv(4096))[0])
