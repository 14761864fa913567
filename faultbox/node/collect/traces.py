"""Stacks and flight-recorder dumps as evidence: the job's own frames, without the hooks' or the warm start's."""

from __future__ import annotations

import contextlib
import io
import json
import os
import pickle
import re
import signal
import stat
import subprocess
import time
from typing import Any, NoReturn

from ..protocol import PACKAGE_FOLDER

STACK_SIGNAL = signal.SIGRTMAX - 3
TORCH_DUMP = "nccl_trace_rank_"
_STACK_PATIENCE = 2.0
_WORKLOADS = os.path.join(PACKAGE_FOLDER, "workloads")
_THREAD = re.compile(r"(?:Current thread|Thread) 0x([0-9a-f]+).*\n((?:  .*\n)*)")
_FRAME = re.compile(r'  File "(.*)", line (\d+) in (.*)')
_WATCHDOG_STACK = re.compile(rb"(?<=Stack trace of the failed collective: \n)(?:#\d+ .* from .*:\d+\n)+")
_WATCHDOG_FRAME = re.compile(r"#\d+ (?P<name>.*?) from (?P<filename>.*):(?P<line>\d+)\n")


def ask_for_stacks(pids: list[int], folder: str) -> None:
    """Return once each has written its own, which on a busy machine takes a while. The handler needs no GIL."""

    def size(pid: int) -> int:
        with contextlib.suppress(OSError):
            return os.path.getsize(os.path.join(folder, f"{pid}.stack"))
        return 0

    before = {pid: size(pid) for pid in pids}
    writing = {pid: before[pid] for pid in pids if _send_stack_signal(pid)}
    deadline = time.monotonic() + _STACK_PATIENCE
    while writing and time.monotonic() < deadline:
        time.sleep(0.05)
        writing = {pid: size(pid) for pid, last in writing.items() if last == before[pid] or last != size(pid)}


def _send_stack_signal(pid: int) -> bool:
    """A process that is shutting down has no handler, and would die."""
    with contextlib.suppress(OSError), open(f"/proc/{pid}/status") as file:
        caught = next((int(line.split()[1], 16) for line in file if line.startswith("SigCgt:")), -1)
        if caught >> (STACK_SIGNAL - 1) & 1:
            os.kill(pid, STACK_SIGNAL)
            return True
    return False


def version_of_file(path: str) -> list[int] | None:
    """It changes when the file is written. None unless it is a regular file."""
    with contextlib.suppress(OSError):
        if stat.S_ISREG((status := os.stat(path)).st_mode):
            return [status.st_mtime_ns, status.st_size]
    return None


def is_harness_file(path: str) -> bool:
    return path.startswith(PACKAGE_FOLDER + os.sep) and not path.startswith(_WORKLOADS)


def _job_frames(frames: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Innermost first, as given. Whatever a harness frame called, and whatever forked the script, goes too."""
    files, warm = [frame["filename"] for frame in frames], os.path.join(PACKAGE_FOLDER, "warm.py")
    if warm in files:
        frames = frames[: files.index(warm)]
    link = os.path.join(PACKAGE_FOLDER, "hooks", "link.py")
    innermost = files.index(link) if link in files else 0
    return [frame for frame in frames[innermost:] if not is_harness_file(frame["filename"])]


class _PlainData(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"{module}.{name}")


def clean_dump(raw: bytes) -> bytes:
    try:
        dump = _PlainData(io.BytesIO(raw)).load()
    except (pickle.UnpicklingError, EOFError):
        return raw  # Cut short by its writer's death, which is evidence too.
    for entry in dump.get("entries", ()) if isinstance(dump, dict) else dump:
        if "frames" in entry:
            entry["frames"] = _job_frames(entry["frames"])
    return pickle.dumps(dump, protocol=2)


def clean_output(raw: bytes) -> bytes:
    """NCCL's watchdog prints the stack of the call that timed out, from its own record of it."""

    def job_only(stack: re.Match[bytes]) -> bytes:
        frames = _job_frames([frame.groupdict() for frame in _WATCHDOG_FRAME.finditer(os.fsdecode(stack[0]))])
        lines = ("#{} {name} from {filename}:{line}\n".format(depth, **frame) for depth, frame in enumerate(frames))
        return os.fsencode("".join(lines))

    return _WATCHDOG_STACK.sub(job_only, raw) if b"of the failed collective" in raw else raw


def _format(threads: dict[int, list[dict[str, Any]]], main_thread: int) -> bytes:
    blocks = []
    for thread in sorted(threads, key=lambda thread: thread != main_thread):
        frames = threads[thread]
        if thread != main_thread and any(frame["name"] == "serve_agent" for frame in frames):
            continue
        lines = ['  File "{filename}", line {line} in {name}\n'.format(**frame) for frame in _job_frames(frames)]
        if lines:
            blocks.append(f"Thread 0x{thread:016x} (most recent call first):\n{''.join(lines)}")
    return "\n".join(blocks).encode()


def clean_stack(raw: bytes, main_thread: int) -> bytes:
    """The latest of the stacks that faulthandler appended to a file, with the main thread first."""
    threads = {
        int(thread, 16): [{"filename": file, "line": line, "name": name} for file, line, name in _FRAME.findall(body)]
        for thread, body in _THREAD.findall(raw.decode(errors="replace"))
    }
    return _format(threads, main_thread)


def stack_of_stopped(py_spy: str, pid: int, main_thread: int) -> bytes:
    """A stopped process handles no signal, so its stack is read from outside."""
    try:
        command = [py_spy, "dump", "--nonblocking", "--json", "--pid", str(pid)]
        threads = json.loads(subprocess.run(command, capture_output=True, timeout=10, check=True).stdout)
    except (OSError, ValueError, subprocess.SubprocessError):
        return b""
    return _format({thread["thread_id"]: thread["frames"] for thread in threads}, main_thread)
