"""The system calls that Python 3.8 lacks, and what /proc says about processes."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import os
import signal
import struct
import sys
import traceback
from typing import Any, Callable, NamedTuple

NEW_MOUNTS, NEW_HOSTNAME, NEW_USER, NEW_PIDS, NEW_NETWORK = 0x20000, 0x4000000, 0x10000000, 0x20000000, 0x40000000
READ_ONLY, REMOUNT, BIND, RECURSIVE, PRIVATE = 0x1, 0x20, 0x1000, 0x4000, 0x40000
_DETACH = 2
_PIDFD_OPEN, _PIDFD_GET_INFO, _WANT_EXIT, _EXIT_INFO = 434, 0xC040FF0B, 8, struct.Struct("Q52xi")
_SET_CHILD_SUBREAPER, _SET_PTRACER = 36, 0x59616D61

libc = ctypes.CDLL(None, use_errno=True)


def _call(name: str, *arguments: Any) -> None:
    if getattr(libc, name)(*arguments) != 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


def unshare(flags: int) -> None:
    _call("unshare", flags)


def mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    _call("mount", os.fsencode(source), os.fsencode(target), kind.encode(), ctypes.c_ulong(flags), options.encode())


def unmount(target: str) -> None:
    _call("umount2", os.fsencode(target), _DETACH)


def enter_namespaces(flags: int) -> None:
    """New ones, of which one is for mounts. No later mount reaches the host."""
    try:
        unshare(flags)  # Root needs no user namespace, and inside one could not read others' files.
    except PermissionError:
        uid, gid = os.geteuid(), os.getegid()
        unshare(flags | NEW_USER)
        for name, content in (("setgroups", "deny"), ("uid_map", f"{uid} {uid} 1"), ("gid_map", f"{gid} {gid} 1")):
            with open(f"/proc/self/{name}", "w") as file:
                file.write(content)
    mount("", "/", flags=RECURSIVE | PRIVATE)


def adopt_orphans() -> None:
    """Become the parent of every descendant that loses its own, so that nothing can fork away."""
    _call("prctl", _SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0)


def allow_tracing_by(pid: int) -> None:
    """Let that process's children read this one's stack. Fails harmlessly where Yama is not there to forbid it."""
    libc.prctl(_SET_PTRACER, ctypes.c_ulong(pid), 0, 0, 0)


def fork(main: Callable[[], object]) -> int:
    """Run `main` in a child process, which never returns into its parent's code."""
    pid = os.fork()
    if pid:
        return pid
    try:
        main()
    except BaseException:
        traceback.print_exc()
        sys.stderr.flush()
        os._exit(1)
    os._exit(0)


def open_descriptors() -> set[int]:
    listed = [int(name) for name in os.listdir("/proc/self/fd")]
    return {fd for fd in listed if os.path.lexists(f"/proc/self/fd/{fd}")}  # The listing used one itself.


def close_all_but(keep: set[int]) -> None:
    for fd in open_descriptors() - keep:
        os.close(fd)


def exit_code(status: int) -> int:
    return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


class Status(NamedTuple):
    state: str  # The main thread's: R runnable, S asleep, D in the kernel, T stopped, Z dead.
    parent: int
    cpu_seconds: float  # Of all its threads.
    name: str
    wait_status: int  # Once it has begun to exit.


def status(pid: int) -> Status | None:
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
            head, _, tail = file.read().rpartition(b")")
    except OSError:
        return None
    fields = tail.split()
    if not fields:
        return None
    cpu_seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    name = os.fsdecode(head.partition(b"(")[2])
    return Status(fields[0].decode(), int(fields[1]), cpu_seconds, name, int(fields[49]) if len(fields) > 49 else 0)


def open_handle(pid: int) -> int | None:
    """A pidfd, where the kernel has them."""
    handle = int(libc.syscall(_PIDFD_OPEN, pid, 0))
    return handle if handle >= 0 else None


def fatal_signal(pid: int, handle: int | None) -> int | None:
    """What killed a process that is another's child. Before Linux 6.15, it shows only until it is reaped."""
    dying = status(pid)
    wait_status = dying.wait_status if dying is not None and dying.state not in "Tt" else 0
    if dying is None and handle is not None:
        with contextlib.suppress(OSError):
            wait_status = _EXIT_INFO.unpack(fcntl.ioctl(handle, _PIDFD_GET_INFO, _EXIT_INFO.pack(_WANT_EXIT, 0)))[1]
    return os.WTERMSIG(wait_status) if os.WIFSIGNALED(wait_status) else None


def family(root: int, strangers: set[int] | None = None) -> dict[int, Status]:
    """The descendants of a process, each after its parent. The `strangers` of one call are not read by the next."""
    listed = {int(name) for name in os.listdir("/proc") if name.isdigit()}
    strangers = set() if strangers is None else strangers
    strangers &= listed
    children: dict[int, list[tuple[int, Status]]] = {}
    for pid in sorted(listed - strangers - {root}):
        found = status(pid)
        if found is not None and (found.parent == 0 or found.parent in strangers):
            strangers.add(pid)
        elif found is not None:
            children.setdefault(found.parent, []).append((pid, found))
    members = list(children.get(root, ()))
    for pid, _ in members:
        members.extend(children.get(pid, ()))
    return dict(members)


def command_line(pid: int) -> list[str]:
    with contextlib.suppress(OSError), open(f"/proc/{pid}/cmdline", "rb") as file:
        return os.fsdecode(file.read()).split("\0")
    return []


def kill_descendants() -> None:
    """Kill and reap until none is left. The caller has adopted orphans, so each round finds the new forks."""
    while True:
        for pid in family(os.getpid()):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        try:
            os.wait()
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return


def has_runnable_thread(pid: int) -> bool:
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError), open(f"/proc/{pid}/task/{thread}/stat", "rb", buffering=0) as file:
                if file.read().rpartition(b") ")[2][:1] in (b"R", b"D"):
                    return True
    return False
