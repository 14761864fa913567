"""`pod.json`: what Kubernetes says of the pod whose logs lie beside it."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from faultbox.plumbing.errors import InputError
from faultbox.plumbing.files import pretty_json, write_atomically

POD_FILE = "pod.json"
PREVIOUS_LOG = ".previous.log"  # Ends the name of a container's log from before its latest restart.
DELETED = "Deleted"  # In place of a phase, for a pod of which only events are left.
OUT_OF_MEMORY = "OOMKilled"
PAST_DEADLINE = "DeadlineExceeded"
SUSPENDED = "Suspended"
CANNOT_START = ("ErrImage", "ImagePullBackOff", "InvalidImageName", "CreateContainer", "RunContainerError")
_TAKEN_AWAY = (
    *("Evict", "Evicted", "EvictedByVPA", "EvictionByEvictionAPI", "ScaleDown"),
    *("Preempted", "Preempting", "PreemptionByScheduler", "PreemptionByKubeScheduler"),
    *("NodeShutdown", "Shutdown", "Terminated", "TerminationByKubelet"),
)


class Ending(Struct, kw_only=True):
    reason: str
    exit_code: int
    message: str = ""


class Container(Struct, kw_only=True, omit_defaults=True):
    name: str
    is_init: bool = False
    is_helper: bool = False  # A sidecar, or an init container that has done its work. The job does not run in it.
    waiting_for: str = ""
    ended: Ending | None = None
    ended_before: Ending | None = None  # Before its latest restart.


class PodEvent(Struct, kw_only=True):
    reason: str
    message: str

    def __str__(self) -> str:
        return f"{self.reason}: {self.message}"

    @property
    def takes_it_away(self) -> bool:
        if self.reason == "TaintManagerEviction":  # It gives the same reason when it calls an eviction off.
            return not self.message.startswith("Cancelling")
        return self.reason in _TAKEN_AWAY or self.reason.startswith("DeletionBy")


class Pod(Struct, kw_only=True):
    version: int = 1
    name: str
    node_name: str | None = None  # The cluster's machine.
    node: int | None = None  # Its number in a scenario.
    owner: str = ""  # The uid of its Job, or of whatever else made it.
    owners_in_all: int = 1  # A JobSet has several Jobs.
    index: int | None = None  # Its place among its owner's pods, which a later pod may take.
    rank: int | None = None  # If it has no launcher, and is one rank.
    phase: str = "Unknown"
    reason: str = ""  # Why it was disrupted, rejected or deleted, or is not scheduled.
    message: str = ""
    machine_is_lost: bool = False  # Its status is then the last that the machine reported.
    containers: list[Container] = []
    events: list[PodEvent] = []  # Oldest first.

    @property
    def place(self) -> tuple[str, int | str]:
        return self.owner, self.name if self.index is None else self.index

    @property
    def has_ended(self) -> bool:
        return self.phase in ("Succeeded", "Failed", DELETED)

    @property
    def account(self) -> str:
        """Its state, in Kubernetes' own words."""
        states = [
            f"{one.ended.reason}, exit code {one.ended.exit_code}" if one.ended else one.waiting_for
            for one in self.containers
            if not one.is_helper
        ]
        words = [self.phase, self.reason, self.message, *states, *(event.message for event in self.events[-1:])]
        return "; ".join(dict.fromkeys(filter(None, words)))


def owners_that_succeeded(pods: Sequence[Pod]) -> set[str]:
    """Those of which each pod did, or a later pod in its place."""
    done = {pod.place for pod in pods if pod.phase == "Succeeded"}
    # Nothing tells which pod took the place of a deleted one that had no index.
    left = (pod for pod in pods if pod.place not in done and (pod.phase != DELETED or pod.index is not None))
    return {owner for owner, _ in done} - {pod.owner for pod in left}


def all_succeeded(pods: Sequence[Pod]) -> bool:
    owners = {pod.owner for pod in pods}
    return owners == owners_that_succeeded(pods) and all(pod.owners_in_all <= len(owners) for pod in pods)


def read_pod(path: Path) -> Pod:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Pod)
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"{path}: not a pod record: {error}") from None


def write_pod(folder: Path, pod: Pod) -> None:
    write_atomically(folder / POD_FILE, pretty_json(pod))
