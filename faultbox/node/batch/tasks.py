"""The processes that one `srun` or `ssh` has on this node."""

from __future__ import annotations

import contextlib
import os
import resource
import secrets
import selectors
import signal
import time
from functools import partial
from typing import Any, Callable, Mapping

from .. import linux
from ..collect.activity import Activity
from ..messages import NodeMessage, StartTasks, TaskEnded, TaskOutput
from .outlet import Outlet

_MARK = "FAULTBOX_TASKS"  # By it a process is known whose parent has died, as Slurm knows it by its cgroup.


class RunningTask:
    def __init__(self, number: int, pid: int, inlet: Outlet, outputs: dict[int, int]) -> None:
        self.number, self.pid, self.inlet, self.outputs = number, pid, inlet, outputs
        self.activity = Activity(pid)
        self.record: dict[str, Any] = {"pid": pid}

    @property
    def is_running(self) -> bool:
        return "exit_code" not in self.record


class TaskGroup:
    """`log` is the node's, and `tell` sends to the command that asked for the tasks."""

    def __init__(
        self,
        order: StartTasks,
        selector: selectors.BaseSelector,
        log: str,
        keep: Callable[[bytes], None],
        tell: Callable[[NodeMessage], None],
    ) -> None:
        self._order, self._selector, self._log, self._keep, self._tell = order, selector, log, keep, tell
        self._mark = secrets.token_hex(8)
        self.tasks: list[RunningTask] = []
        self.is_step = order.is_step

    @property
    def running(self) -> list[RunningTask]:
        return [task for task in self.tasks if task.is_running]

    def start(self, environment: Mapping[str, str], folder: str) -> None:
        order = self._order
        for number, own in order.tasks.items():
            merged = {**environment, **order.variables, **own, _MARK: self._mark, "PWD": order.folder or folder}
            variables = {name: value for name, value in merged.items() if value is not None}
            if number in order.gpus:
                variables["CUDA_VISIBLE_DEVICES"] = _some_of(environment, order.gpus[number])
            reading, writing = os.pipe()
            pipes = {stream: os.pipe() for stream in order.relayed}
            streams = {0: reading, **{stream: pipe[1] for stream, pipe in pipes.items()}}
            pid = linux.fork(partial(self._become_task, variables, streams))
            for fd in streams.values():
                os.close(fd)
            outputs = {stream: pipe[0] for stream, pipe in pipes.items()}
            self.tasks.append(task := RunningTask(int(number), pid, Outlet(self._selector, writing), outputs))
            for stream, fd in outputs.items():
                os.set_blocking(fd, False)
                self._selector.register(fd, selectors.EVENT_READ, partial(self._forward, task, stream))

    def _become_task(self, variables: dict[str, str], streams: dict[int, int]) -> None:
        os.setsid()
        log = os.open(self._log, os.O_WRONLY)
        for stream in (0, 1, 2):
            os.dup2(streams.get(stream, log), stream)
        linux.close_all_but({0, 1, 2})
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        for limit, soft in self._order.limits:
            with contextlib.suppress(ValueError):  # It is above this node's hard limit.
                resource.setrlimit(limit, (soft, resource.getrlimit(limit)[1]))
        if self.is_step:
            variables["SLURM_TASK_PID"] = str(os.getpid())
        argv, folder = self._order.argv, variables["PWD"]
        try:
            os.chdir(folder)
            os.execvpe(argv[0], argv, variables)
        except OSError as error:
            failed = f"execve(): {argv[0]}" if os.path.isdir(folder) else f"couldn't chdir to `{folder}'"
            os.write(2, os.fsencode(f"slurmstepd: error: {failed}: {error.strerror}\n"))
            os._exit(error.errno or 1)

    def _forward(self, task: RunningTask, stream: int) -> None:
        try:
            data = os.read(task.outputs[stream], 1 << 20)
        except BlockingIOError:
            return
        self._tell(TaskOutput(task.number, stream, data))
        if not data:
            os.close(self._selector.unregister(task.outputs.pop(stream)).fd)
        elif stream in self._order.also_logged:
            self._keep(data)

    def note_exit(self, pid: int, code: int) -> None:
        for task in (task for task in self.running if task.pid == pid):
            task.record.update(exit_code=code, ended_at=time.time())
            task.inlet.close()
            if self.is_step and not self.running:
                self.send_signal(signal.SIGKILL)
            for stream in list(task.outputs):  # What it last said comes first.
                self._forward(task, stream)
            self._tell(TaskEnded(task.number, code))

    def pass_input(self, data: bytes) -> None:
        for task in self.running:
            task.inlet.write(data) if data else task.inlet.close()

    def processes(self) -> list[int]:
        """Each before its children."""
        own = dict.fromkeys(task.pid for task in self.running)
        for pid, status in linux.family(os.getpid()).items():
            if status.parent in own or self._is_marked(pid):
                own[pid] = None
        return list(own)

    def _is_marked(self, pid: int) -> bool:
        with contextlib.suppress(OSError), open(f"/proc/{pid}/environ", "rb") as file:
            return f"{_MARK}={self._mark}".encode() in file.read()
        return False

    def send_signal(self, number: int) -> None:
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)


def _some_of(environment: Mapping[str, str], places: list[int]) -> str:
    """Of the GPUs that the node shows."""
    if "CUDA_VISIBLE_DEVICES" not in environment:
        return ",".join(map(str, places))
    return ",".join(gpu for place, gpu in enumerate(environment["CUDA_VISIBLE_DEVICES"].split(",")) if place in places)
