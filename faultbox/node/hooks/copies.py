"""Follow a checkpoint that a fault may have spoilt, in case the job moves or copies it to where it would last."""

from __future__ import annotations

import os
import sys
from typing import Any, Callable

_EVENTS = ("os.rename", "os.link", "shutil.copyfile")  # `shutil.move` and `copytree` come down to these.


class Copies:
    """`before_copy` gets the number of the save, and the real path that its content is about to reach."""

    def __init__(self, before_copy: Callable[[int, str], None]) -> None:
        self._before_copy = before_copy
        self._saves: dict[str, int] = {}  # By real path.
        self._is_listening = False

    def follow(self, path: str, number: int) -> None:
        self._saves[os.path.realpath(path)] = number
        if not self._is_listening:
            self._is_listening = True
            sys.addaudithook(self._hear)

    def forget(self, path: str) -> None:
        if self._saves:
            self._saves.pop(os.path.realpath(path), None)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS or not all(isinstance(one, (str, bytes, os.PathLike)) for one in arguments[:2]):
            return
        source, target = (os.path.realpath(os.fsdecode(one)) for one in arguments[:2])
        if event == "os.rename":  # It replaces a link, and does not follow it.
            folder, name = os.path.split(os.path.abspath(os.fsdecode(arguments[1])))
            target = os.path.join(os.path.realpath(folder), name)
        moved = {
            target + path[len(source) :]: number
            for path, number in list(self._saves.items())
            if path == source or path.startswith(source + os.sep)
        }
        self._saves.pop(target, None)
        self._saves.update(moved)
        for path, number in moved.items():
            self._before_copy(number, path)
