"""The agent's part in a batch job: it answers this node's commands, and runs the tasks that any node's ask for."""

from __future__ import annotations

import itertools
import os
import selectors
import shlex
import shutil
import signal
import socket
from functools import partial
from typing import Any

from .. import messages
from ..collect.members import HookedProcesses
from ..output import Output
from ..protocol import BATCH_SOCKET, Channel, by_name, reply_to
from . import commands
from .outlet import Outlet
from .tasks import RunningTask, TaskGroup


class BatchService:
    def __init__(
        self, harness: Channel, members: HookedProcesses, allocation: messages.BatchAllocation, log: Output, folder: str
    ) -> None:
        """Tasks start in `folder`, unless their command names another."""
        self._harness, self._members, self._selector = harness, members, members.selector
        self._allocation, self._log, self._folder = allocation, log, folder
        self._environment: dict[str, str] = {}
        self._callers: dict[int, Outlet] = {}
        self._groups: dict[tuple[int, int], TaskGroup] = {}  # By the node and the number of their caller.
        self._with_ranks: TaskGroup | None = None
        self._caller_numbers, self._step_numbers = itertools.count(), itertools.count()
        allocation.shell = shutil.which("bash") or "/bin/sh"  # dash drops the functions that a script exports.
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(BATCH_SOCKET)
        self._listener.listen(1024)
        self._selector.register(self._listener, selectors.EVENT_READ, self._accept)

    def install(self, environment: dict[str, str]) -> None:
        """Put the commands in the node's `environment`, in place of any real cluster's. Node 0 goes first."""
        folder = os.path.join(self._allocation.head_folder, "batch-commands")
        profile = os.path.join(folder, ".bash_env")
        if self._allocation.node == 0:
            commands.install(folder, self._allocation.shell)
            with open(profile, "w") as file:  # For `#!/bin/bash -l`, since a login shell sets its PATH anew.
                if former := environment.get("BASH_ENV"):
                    file.write(f". {shlex.quote(former)}\n")
                quoted = shlex.quote(folder)
                file.write(f'case ":$PATH:" in *:{quoted}:*) ;; *) PATH={shlex.quote(environment["PATH"])}:$PATH\n')
                file.write(f"PATH={quoted}:$PATH ;; esac\n")
        environment.update(PATH=os.pathsep.join([folder, environment["PATH"]]), BASH_ENV=profile)
        self._environment = environment

    def spool(self, script: bytes) -> str:
        """Slurm runs a copy, so `$0` does not lead to the user's files."""
        path = os.path.join(self._allocation.head_folder, "slurm_script")
        with open(path, "wb") as file:
            file.write(script)
        os.chmod(path, 0o755)
        return path

    def script_environment(self) -> dict[str, str]:
        return {**self._environment, **self._allocation.variables}

    # The commands of this node.

    def _accept(self) -> None:
        connection, _ = self._listener.accept()  # Only the job's own processes are on the node's network.
        caller = next(self._caller_numbers)
        self._callers[caller] = Outlet(self._selector, os.dup(connection.fileno()))
        hear = partial(self._hear, caller, connection, Channel(connection.fileno()), set())
        self._selector.register(connection, selectors.EVENT_READ, hear)

    def _hear(self, caller: int, connection: socket.socket, channel: Channel, reached: set[int]) -> None:
        try:
            heard = channel.receive_ready()
        except EOFError:
            self._selector.unregister(connection)
            connection.close()
            self._callers.pop(caller).close()
            heard = [messages.Relayed(node, messages.CallerGone()) for node in reached]
        for message in heard:
            if isinstance(message, messages.MethodCall):
                self._callers[caller].write(messages.encode(reply_to(message, by_name(self.describe, self.next_step))))
                continue
            if isinstance(message, messages.Relayed):
                message.origin, message.caller = self._allocation.node, caller
                reached.add(message.node)
            self._harness.send(message)

    def describe(self) -> dict[str, Any]:
        return {"allocation": self._allocation, "environment": self._environment, "log": self._log.path}

    def next_step(self) -> int:
        return next(self._step_numbers)

    # The tasks of this node.

    def receive(self, relayed: messages.Relayed) -> None:
        message, key = relayed.message, (relayed.origin, relayed.caller)
        if isinstance(message, messages.StartTasks):
            group = TaskGroup(message, self._selector, self._log.path, self._log.add, partial(self._reply, *key))
            self._groups[key] = group
            group.start(self._environment, self._folder)
            for task in group.tasks:
                self._members.wake_at_exit(task.pid)
        elif isinstance(message, messages.TaskInput):
            self._groups[key].pass_input(message.data)
        elif isinstance(message, messages.SignalTasks):
            self._groups[key].send_signal(message.number)
        elif isinstance(message, messages.CallerGone):
            self._groups[key].pass_input(b"")
            if self._groups[key].is_step and self._groups[key].running:  # What ssh has started outlives it.
                self._groups[key].send_signal(signal.SIGKILL)
        elif relayed.caller in self._callers:
            self._callers[relayed.caller].write(messages.encode(message))

    def _reply(self, node: int, caller: int, message: messages.NodeMessage) -> None:
        self._harness.send(messages.Relayed(node, message, node, caller))

    @property
    def running(self) -> list[RunningTask]:
        return [task for group in self._groups.values() for task in group.running]

    def note_exit(self, pid: int, code: int) -> None:
        for group in self._groups.values():
            group.note_exit(pid, code)

    def note_rank(self, pid: int) -> None:
        latest_first = reversed(list(self._groups.values()))
        self._with_ranks = next((group for group in latest_first if pid in group.processes()), None)

    @property
    def launcher(self) -> TaskGroup | None:
        """The tasks that started this node's latest ranks. Failing that, it is the script, or the latest tasks."""
        latest = next(reversed(list(self._groups.values())), None)
        return self._with_ranks or (latest if self._allocation.node else None)

    def launcher_record(self) -> dict[str, Any] | None:
        """Of several tasks, one that still runs, or else the first that failed."""
        if self.launcher is None:
            return None
        records = [task.record for task in self.launcher.tasks]
        return min(records, key=lambda one: (one.get("exit_code") == 0, one.get("ended_at", 0)))

    def send_signal(self, number: int) -> None:
        for group in self._groups.values():
            group.send_signal(number)
