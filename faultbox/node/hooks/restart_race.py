"""Make a restarted job lose the race that torchrun's store gives it, every time.

The store outlives a restart, with the dead ranks' addresses in it. A rank that reads rank 0's before rank 0 has
replaced it dials a port on which nobody listens. So rank 0 waits here until the others have had their look.
"""

from __future__ import annotations

import os
import socket
import sys
from typing import Any

from ..collect.inventory import listening_ports
from ..protocol import RESTART_RACE
from . import rank
from .actions import HookedCall
from .points import hook_on_import

_MIDDLE_PORT = 1 << 15


def patch_on_import() -> None:
    hook_on_import("torch.distributed.distributed_c10d", "ProcessGroupGloo.__init__", "gloo", _on_unlucky_ports)


def come_late(me: rank.ThisRank, moment: str) -> None:
    """Once before joining, and once before the first call, since NCCL may exchange its address only then."""
    if me.number == 0 and me.agent.plan.may_restart and moment not in me.came_late:
        me.came_late.add(moment)
        me.hold(f"{RESTART_RACE}:{moment}")


def _on_unlucky_ports(call: HookedCall) -> Any:
    """Of two ranks on one host, that with the higher port dials. If that is rank 0, an old address does no harm."""
    me, interface = rank.current, os.environ.get("GLOO_SOCKET_IFNAME", "")
    settings = dict(call.kwargs)
    timeout = settings.pop("timeout", None)
    if me is None or timeout is None or any(settings.values()) or "," in interface:
        return call.run()
    gloo = sys.modules["torch.distributed.distributed_c10d"].ProcessGroupGloo
    while True:
        before = listening_ports(os.getpid())
        device = gloo.create_device(interface=interface) if interface else gloo.create_default_device()
        # Gloo compares ports as they lie in memory.
        if all(
            (socket.htons(port) < _MIDDLE_PORT) == (me.number == 0) for port in listening_ports(os.getpid()) - before
        ):
            break
    options = gloo._Options()
    options._devices, options._timeout = [device], timeout
    return call.changed(args=(*call.args, options), kwargs={}).run()
