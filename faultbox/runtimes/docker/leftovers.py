"""Label what a run makes with the process that made it, and remove what has outlived that process."""

import contextlib
import os
import secrets
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from faultbox.plumbing.errors import InputError
from faultbox.runtimes.docker.engine import Engine, connect, remove_container, trying_to
from faultbox.runtimes.pool import side_by_side

RUN = "faultbox.run"
_PID, _STARTED, _BOOT, _PID_NAMESPACE, _UID = (
    f"faultbox.{name}" for name in ("pid", "started", "boot", "pid-namespace", "uid")
)

Labels = Mapping[str, str]


def new_labels() -> dict[str, str]:
    pid = str(os.getpid())
    return {
        RUN: f"faultbox-{pid}-{secrets.token_hex(3)}",
        _PID: pid,
        _STARTED: _start_time(pid) or "",
        _BOOT: Path("/proc/sys/kernel/random/boot_id").read_text().strip(),
        _PID_NAMESPACE: str(Path("/proc/self/ns/pid").stat().st_ino),
        _UID: str(os.getuid()),
    }


def _start_time(pid: str) -> str | None:
    """In ticks since boot, which no change of the clock moves. It tells a process from a later one with its pid."""
    try:
        state, *fields = Path("/proc", pid, "stat").read_bytes().rpartition(b")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    return None if state in (b"Z", b"X") else fields[18].decode()


def _is_dead(own: Labels, labels: Labels) -> bool:
    """Where there is no telling, as for a run in another pid namespace, it is taken to be alive."""
    if not own.keys() <= labels.keys() or labels[_UID] != own[_UID]:
        return False
    if labels[_BOOT] != own[_BOOT]:
        return True
    return labels[_PID_NAMESPACE] == own[_PID_NAMESPACE] and _start_time(labels[_PID]) != labels[_STARTED]


def remove_leftovers() -> list[str]:
    """Remove the containers, networks and volumes of this user's dead runs, and name them. No engine, no leftovers."""
    try:
        engine = connect()
    except InputError:
        return []
    with contextlib.closing(engine), trying_to("list what dead runs left"):
        return remove_labelled(engine, partial(_is_dead, new_labels()))


def remove_labelled(engine: Engine, chosen: Callable[[Labels], bool]) -> list[str]:
    """Containers first, since they hold the rest. What cannot be removed is left out of the answer."""

    def remove(kind: str, method: Callable[[str], object], found: Mapping[str, Labels]) -> list[str]:
        def removed(name: str) -> bool:
            try:
                method(name)
            except OSError:
                return False
            return True

        names = sorted(name for name, labels in found.items() if chosen(labels))
        return [f"{kind} {name}" for name, gone in zip(names, side_by_side(removed, names), strict=True) if gone]

    ours = {"label": RUN}
    containers = {
        (one["Names"] or [one["Id"]])[0].lstrip("/"): one["Labels"] for one in engine.containers(all=True, filters=ours)
    }
    networks = {one["Name"]: one["Labels"] for one in engine.networks(filters=ours)}
    volumes = {one["Name"]: one["Labels"] for one in engine.volumes(filters=ours)["Volumes"] or ()}
    return [
        *remove("container", partial(remove_container, engine), containers),
        *remove("network", engine.remove_network, networks),
        *remove("volume", engine.remove_volume, volumes),
    ]
