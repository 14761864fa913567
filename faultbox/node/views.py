"""Other paths to the user's files, through which no write reaches them."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
from functools import cached_property

from . import linux

_LIST = "views.json"
_LOCKED_FLAGS = os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC  # A remount in a user namespace may not drop these.


class Views:
    """Mounts below `folder`. They are this process's own, and go when it and its children do."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self.overlays: list[str] = []  # The views that can be written to.
        self._originals: dict[str, str] = {}  # Of each view that was mounted.

    def of(self, original: str) -> str | None:
        """None where nothing can be mounted."""
        if self._can_mount:
            home = tempfile.mkdtemp(prefix="view-", dir=self._folder)
            with contextlib.suppress(OSError):
                self.overlays.append(_overlay(original, home))
                self._originals[self.overlays[-1]] = original
                return self.overlays[-1]
            with contextlib.suppress(OSError):
                view = _read_only(original, home)
                self._originals[view] = original
                return view
        return original if os.statvfs(original).f_flag & os.ST_RDONLY else None

    def publish(self) -> None:
        """For the nodes that use this one's working folder, whose links lead into these views."""
        with open(os.path.join(self._folder, _LIST), "w") as file:
            json.dump(self._originals, file)

    def repeat(self, folder: str) -> None:
        """Have a view at each path that another node has published in its `folder`."""
        with open(os.path.join(folder, _LIST)) as file:
            for path, original in json.load(file).items():
                if view := self.of(original):
                    linux.mount(view, path, flags=linux.BIND | linux.RECURSIVE)
                    self.overlays += [path] if view in self.overlays else []

    def lie_in(self, original: str) -> bool:
        """Such a folder cannot have an overlay."""
        return os.path.commonpath([original, os.path.realpath(self._folder)]) == original

    @cached_property
    def _can_mount(self) -> bool:
        """Tried in a child first: a process cannot leave a user namespace that turns out to be of no use."""

        def attempt() -> None:
            try:
                linux.enter_namespaces(linux.NEW_MOUNTS)
            except OSError:
                os._exit(1)

        if os.waitpid(linux.fork(attempt), 0)[1]:
            return False
        linux.enter_namespaces(linux.NEW_MOUNTS)
        return True


def _overlay(original: str, home: str) -> str:
    """Writes go to a layer of their own. The layer is named by descriptor, since the options cannot quote a path."""
    view, changes, work = (os.path.join(home, name) for name in ("merged", "changes", "work"))
    for folder in (view, changes, work):
        os.mkdir(folder)
    with contextlib.ExitStack() as descriptors:
        layers = [os.open(folder, os.O_PATH | os.O_DIRECTORY) for folder in (original, changes, work)]
        for layer in layers:
            descriptors.callback(os.close, layer)
        options = "lowerdir={},upperdir={},workdir={}".format(*(f"/proc/self/fd/{layer}" for layer in layers))
        linux.mount("overlay", view, "overlay", options=options)
    os.chmod(os.path.join(work, "work"), 0o700)  # The kernel makes it unreadable, and it could not be removed.
    return view


def _read_only(original: str, home: str) -> str:
    view = os.path.join(home, "read-only")
    os.mkdir(view)
    linux.mount(original, view, flags=linux.BIND | linux.RECURSIVE)
    try:
        kept = os.statvfs(original).f_flag & _LOCKED_FLAGS
        linux.mount("", view, flags=linux.REMOUNT | linux.BIND | linux.READ_ONLY | kept)
    except OSError:
        linux.unmount(view)
        raise
    return view
