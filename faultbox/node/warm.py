"""Run the real torchrun, and its workers, as forks of a process that has already imported torch."""

from __future__ import annotations

import atexit
import builtins
import contextlib
import ctypes
import gc
import importlib.machinery
import io
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import types
from functools import partial
from typing import Any, Callable, NoReturn

from . import hooks, linux
from .collect.activity import Activity
from .hooks import first_import
from .hooks.own_frames import drop_harness_frames
from .messages import WorkerCommand
from .protocol import Channel

_REAL_EXIT_SECONDS = 1.0  # What an interpreter that has loaded torch takes to end.
_LOOK_SECONDS = 0.03
_IONBF = 2


def run_torchrun(argv: list[str], environment: dict[str, str], spares: int) -> NoReturn:
    from torch.distributed import run

    _take_environment(environment)
    # Forked now, while this process has no threads, sockets or signal handlers of torchrun's.
    idle = [_fork_spare() for _ in range(spares)]
    workers = [pid for pid, _ in idle]
    execute_child = subprocess.Popen._execute_child  # type: ignore[attr-defined]

    def start_worker(process: Any, command: Any, executable: Any, *rest: Any) -> None:
        if not idle or list(command[:2]) != [sys.executable, "-u"]:
            execute_child(process, command, executable, *rest)
            return
        process.pid, spare = idle.pop(0)
        process._child_created = True
        _, _, _, _, worker_environment, *_ = rest
        with spare:
            Channel(spare.fileno()).send(WorkerCommand(list(command[2:]), worker_environment, workers))

    subprocess.Popen._execute_child = start_worker  # type: ignore[attr-defined]
    hooks.install()
    sys.argv = [run.__file__, *argv]
    _exit(_run_as_main(run.main))


def _fork_spare() -> tuple[int, socket.socket]:
    here, there = socket.socketpair()
    with there:
        return linux.fork(partial(_wait_for_work, there, linux.open_descriptors() - {here.fileno()})), here


def _wait_for_work(launcher: socket.socket, descriptors: set[int]) -> None:
    os.setsid()  # As torchrun asks of Popen.
    linux.close_all_but({fd for fd in descriptors if fd == launcher.fileno() or not _is_socket(fd)})
    try:
        with launcher:
            work = Channel(launcher.fileno()).receive(WorkerCommand)
    except EOFError:
        return
    _take_environment(work.environment)
    _reseed()
    sys.argv = work.argv
    sys.path.insert(0, os.path.dirname(os.path.realpath(sys.argv[0])))
    hooks.install()
    first_import.compare_variables()
    code = _run_as_main(partial(_run_script, sys.argv[0]))
    if code:
        _await_siblings(set(work.workers) - {os.getpid()})
    _exit(code)


def _await_siblings(pids: set[int]) -> None:
    """A fork ends at once, and its launcher then ends its siblings. Two things happen first after a real failure.

    The launcher finds a sibling dead whose death this rank has failed of, and so names that one as "Root Cause".
    And a sibling that is about to fail in the same way gets to say so.
    """
    dead = [pid for pid in pids if (status := linux.status(pid)) and (status.wait_status or status.state == "Z")]
    working = [Activity(pid, was_busy=True) for pid in pids]
    deadline = time.monotonic() + _REAL_EXIT_SECONDS
    while (working := [one for one in working if one.busy()]) or any(map(linux.status, dead)):
        if time.monotonic() > deadline:
            return
        time.sleep(_LOOK_SECONDS)


def _is_socket(fd: int) -> bool:
    return fd > 2 and os.readlink(f"/proc/self/fd/{fd}").startswith("socket:")


def _take_environment(environment: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    _stop_buffering()


def _stop_buffering() -> None:
    """As `python -u`, however the process that this was forked from had been started. A hung job never flushes."""
    for name in ("stdout", "stderr"):
        old = getattr(sys, name)
        raw = io.FileIO(old.fileno(), "w", closefd=False)
        new = io.TextIOWrapper(raw, old.encoding, old.errors, write_through=True)
        old.reconfigure(line_buffering=True)  # For the handlers that hold on to it.
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)
        linux.libc.setvbuf(ctypes.c_void_p.in_dll(linux.libc, name), None, _IONBF, 0)  # NCCL prints through C's.


def _reseed() -> None:
    """Forks share their generators' states, and fresh processes would not. `random` sees to its own."""
    sys.modules["torch"].default_generator.seed()
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()


def _run_script(path: str) -> None:
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    vars(main).update(__file__=path, __cached__=None, __loader__=loader, __builtins__=builtins)
    exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), vars(main))


def _run_as_main(main: Callable[[], object]) -> int:
    """Do what the interpreter does around a program, short of tearing modules down, which takes seconds."""
    code = 0
    try:
        main()
    except SystemExit as stop:
        code = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
        if stop.code is not None and not isinstance(stop.code, int):
            print(stop.code, file=sys.stderr)
    except BaseException as error:
        drop_harness_frames(error)
        sys.last_type, sys.last_value, sys.last_traceback = type(error), error, error.__traceback__
        sys.excepthook(type(error), error, error.__traceback__)
        code = -signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    return code


def _exit(code: int) -> NoReturn:
    # Files that the program left open. The preloaded objects are frozen, and so are not listed.
    left_open = [thing for thing in gc.get_objects() if issubclass(type(thing), io.IOBase)]
    for file in (*left_open, sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            file.flush()
    linux.libc.fflush(None)
    if code == -signal.SIGINT:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGINT)
    os._exit(code & 0xFF)
