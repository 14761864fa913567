"""The kinds of finding, with all that is true of each: also what each can explain."""

import re
from enum import IntEnum
from typing import NamedTuple


class Depth(IntEnum):
    """Of two findings that can be one story, the deeper explains the other. The deepest comes first."""

    ROOT = 0  # Nothing that another rank does can bring it about.
    DEATH = 1  # A process ended, which is a cause unless an earlier failure led to it.
    BETWEEN_RANKS = 2  # Ranks cannot reach or agree with each other, which is also how a dead rank looks.
    VAGUE = 3  # Any finding of low confidence.
    WAIT = 4
    AFTERMATH = 5  # Any finding whose rule says so.
    LOST_PEER = 6


class Kind(NamedTuple):
    group: str
    meaning: str
    depth: Depth = Depth.ROOT  # Of equally deep kinds between ranks, the earlier in the table explains more.
    explains: tuple[str, ...] = ()  # Whatever their depth, and in any order.
    leaves_behind: tuple[str, ...] = ()  # Whatever their depth, if it came first.
    key_facts: tuple[str, ...] = ()  # A failure with other values of these is another failure.
    identity: str = ""  # The fact that tells two such events of one job apart.
    is_death: bool = False  # A signal ended a process.
    may_exit_well: bool = False  # A job can suffer it, and still exit 0.


_DEATH, _BETWEEN = Depth.DEATH, Depth.BETWEEN_RANKS
KINDS = {
    "port-collision": Kind(
        "Start-up", "Something else holds the port that the job must listen on.", key_facts=("port",)
    ),
    "missing-env": Kind(
        "Start-up", "RANK or the like, `--local-rank` or the process group is not set up.", key_facts=("variable",)
    ),
    "duplicate-rank": Kind("Start-up", "Two processes claim one rank."),
    "version-mismatch": Kind("Start-up", "Ranks run different versions of NCCL or torch."),
    "stale-store": Kind(
        "Start-up", "After a restart, a rank read an address that the attempt before had left in the store."
    ),
    "init-hang": Kind(
        "Start-up", "The job is stuck in initialisation, and the evidence does not show why.", Depth.WAIT
    ),
    "fabric-setup": Kind("Network", "InfiniBand, RoCE, EFA or a network plugin could not start."),
    "nic-mismatch": Kind(
        "Network", "The chosen interface is absent, or peers cannot reach it.", _BETWEEN, key_facts=("interface",)
    ),
    "network-failure": Kind("Network", "A fabric that worked has broken.", _BETWEEN),
    "rendezvous-unreachable": Kind("Start-up", "The master's address is wrong, refused or firewalled.", _BETWEEN),
    "missing-ranks": Kind("Start-up", "Fewer ranks or nodes joined than the job expects.", _BETWEEN),
    "invalid-device-ordinal": Kind("Device", "A rank asked for a GPU that its node does not show."),
    "duplicate-gpu": Kind("Device", "Two ranks of one communicator use the same GPU."),
    "gpu-out-of-memory": Kind("Device", "A GPU allocation failed."),
    "gpu-unavailable": Kind("Device", "The driver, the build of torch or the architecture rules the GPU out."),
    "gpu-hardware": Kind("Device", "An ECC, Xid or NVLink error.", explains=("cuda-kernel-error",)),
    "gpu-topology": Kind(
        "Device",
        "Peer access, NVLink SHARP, multi-node NVLink or topology detection failed.",
        explains=("cuda-kernel-error",),
    ),
    "cuda-kernel-error": Kind("Device", "A kernel failed: an assertion, an illegal access, a library call."),
    "collective-mismatch": Kind(
        "Collectives", "Ranks met with different ops, shapes or dtypes.", _BETWEEN, may_exit_well=True
    ),
    "deadlock": Kind("Collectives", "Ranks wait for each other across groups, in a cycle.", _BETWEEN),
    "skipped-collective": Kind(
        "Collectives",
        "A rank went on, or exited, without a call that its peers wait in.",
        _BETWEEN,
        key_facts=("op",),
        may_exit_well=True,
    ),
    "rank-stalled": Kind("Collectives", "A rank is alive and in no collective while its peers wait.", _BETWEEN),
    "straggler": Kind("Collectives", "A rank arrives late again and again.", _BETWEEN, may_exit_well=True),
    "unused-parameters": Kind("Collectives", "DDP waits for a gradient that the loss never produces."),
    "ddp-misuse": Kind("Collectives", "DDP was used against its rules, as when a variable is marked ready twice."),
    "collective-timeout": Kind(
        "Collectives",
        "A collective timed out, and the evidence does not show why.",
        Depth.WAIT,
        # An aborted collective leaves garbage in its output, which the caller then takes for a size or a loss.
        # A launcher that restarts the job then misses the nodes that have not yet given up.
        leaves_behind=(
            *("gpu-out-of-memory", "cuda-kernel-error", "collective-mismatch", "nan-loss"),
            *("rendezvous-unreachable", "missing-ranks"),
        ),
    ),
    "missing-symbol": Kind(
        "Environment",
        "A Python name or a C symbol is absent from the module that should have it.",
        key_facts=("module", "symbol"),
        identity="symbol",
    ),
    "missing-module": Kind(
        "Environment", "A module or a shared library is not installed.", key_facts=("module",), identity="module"
    ),
    "build-failed": Kind(
        "Environment", "An extension or kernel did not compile.", explains=("missing-module", "missing-symbol")
    ),
    "shm-exhausted": Kind("Environment", "Shared memory (`/dev/shm`) ran out."),
    "disk-full": Kind(
        "Environment", "A file system or a quota ran out.", explains=("checkpoint-corrupt", "build-failed")
    ),
    "resource-limit": Kind(
        "Environment", "Open files, locked memory or threads ran out.", explains=("fabric-setup", "shm-exhausted")
    ),
    "checkpoint-corrupt": Kind("Environment", "A checkpoint is cut short, damaged or incomplete."),
    "nan-loss": Kind("Process", "The loss or a gradient is not finite, and the job stopped for it."),
    "rank-killed": Kind("Process", "A rank got SIGKILL, or ran out of host memory.", _DEATH, is_death=True),
    "rank-crashed": Kind(
        "Process",
        "A rank died in native code: a segfault, an abort.",
        _DEATH,
        key_facts=("signal",),
        identity="signal",
        is_death=True,
    ),
    "user-exception": Kind(
        "Process", "The job's own code raised.", _DEATH, key_facts=("exception",), identity="exception"
    ),
    "interrupted": Kind("Process", "A signal, a preemption or a time limit ended the job.", _DEATH, is_death=True),
    "peer-lost": Kind("Process", "A peer went away, and only the victim's side is shown.", Depth.LOST_PEER),
}
DEATHS = tuple(name for name, kind in KINDS.items() if kind.is_death)
IDENTITY_FACTS = tuple(kind.identity for kind in KINDS.values() if kind.identity)


def kind_named(name: str) -> Kind:
    """Nothing is known of a team's own."""
    return KINDS.get(name) or Kind(group="", meaning="")


def is_kind(name: str) -> bool:
    """Whether this is a built-in kind or a team's own, written `team/kind`."""
    return name in KINDS or re.fullmatch(r"[\w.-]+/[\w.-]+", name) is not None
