"""Fill a node's disk with what lies beside the scenario and its script, so that no change there reaches the originals.

Folders are made anew and small files are copied. The rest is linked to through a view, so a data set costs nothing.
Each folder keeps its whole path below the disk's top, so a path from one to another holds.
"""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
from collections import deque
from pathlib import PurePosixPath
from typing import Mapping, NamedTuple

from .scratch import is_scratch
from .views import Views

_ENTRIES = 10_000  # Folders that come after so many files are linked whole.
_BYTES_BESIDE_AN_OVERLAY = 16 << 20
_BYTES_BESIDE_A_READ_ONLY_VIEW = 256 << 20  # A linked file cannot be written to there, so more are copied.
_BYTES_WITH_NO_VIEW = 2 << 30
_LINKED_WHOLE = (".git", "faultbox-results")
_LEVELS_ABOVE = 3  # As far as a script climbs from `__file__` to the top of its project.
_MOUNTS_ABOVE = 16  # For the links and other file systems there.


class _Source(NamedTuple):
    real: str
    view: str | None  # The same, by a path that is safe to link to.

    def below(self, name: str) -> _Source:
        return _Source(os.path.join(self.real, name), self.view and os.path.join(self.view, name))


def place_of(work: str, path: str) -> str:
    """Where a node shows what the user has at this absolute path."""
    return os.path.normpath(work + path)


def furnish(work: str, originals: Mapping[str, str], views: Views) -> None:
    """Raises OSError with EFBIG if files that cannot be protected are too large to copy."""
    workspace = _Workspace(work, views)
    workspace.fill({place_of(work, path): os.path.realpath(source) for path, source in originals.items()})
    for path, source in originals.items():
        if path == source:  # Of a folder that was sent to the node, nothing else came along.
            workspace.surround(path)


def share(work: str, starts_in: str, name: str, folder: str) -> None:
    """Put a folder that all nodes see in place of the node's copy of whatever has that name."""
    link = os.path.join(starts_in, name.rstrip("/"))
    if os.path.commonpath([os.path.realpath(work), os.path.realpath(os.path.dirname(link))]) != os.path.realpath(work):
        raise OSError(
            errno.EINVAL, f"job.shared: {name} lies in a folder that is only linked to; name one nearer the top"
        )
    os.makedirs(folder, exist_ok=True)
    os.makedirs(os.path.dirname(link), exist_ok=True)
    if os.path.lexists(link):
        os.unlink(link) if os.path.islink(link) or os.path.isfile(link) else shutil.rmtree(link)
    os.symlink(folder, link)


class _Workspace:
    def __init__(self, work: str, views: Views) -> None:
        self._work, self._views = work, views
        self._room = shutil.disk_usage(work).free // 2
        self._entries = self._copied = self._mounts_above = 0
        self._tops: set[str] = set()
        self._surrounded: set[str] = set()
        self._placed: dict[str, str] = {}  # Where each tree of originals has gone.
        self._folders: deque[tuple[_Source, str]] = deque()

    def fill(self, originals: Mapping[str, str]) -> None:
        """`originals` has each folder's real path, by where it is to be shown."""
        self._tops = set(originals)
        for target, real in originals.items():
            os.makedirs(target, exist_ok=True)
            self._placed[real] = target
            self._folders.append((_Source(real, self._views.of(real)), target))
        while self._folders:  # Breadth first, since scripts and settings lie near the top.
            folder, target = self._folders.popleft()
            with contextlib.suppress(FileNotFoundError):  # Another run may be replacing its results there.
                self._fill_one(folder, target)

    def _fill_one(self, folder: _Source, target: str) -> None:
        names = sorted(os.listdir(folder.real))
        if folder.view and not os.path.isdir(target) and self._entries + len(names) > _ENTRIES:
            os.symlink(folder.view, target)
            return
        self._entries += len(names)
        os.makedirs(target, exist_ok=True)
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                if os.path.join(target, name) not in self._tops:
                    self._place(folder.below(name), os.path.join(target, name))

    def surround(self, original: str) -> None:
        """Link to what lies in the folders above, as far as a view can show it. Nothing of it is copied."""
        above, child = [], original
        for parent in map(str, list(PurePosixPath(original).parents)[:-1][:_LEVELS_ABOVE]):
            is_top = os.path.ismount(child) or child == os.path.realpath(os.path.expanduser("~"))
            if is_top or self._views.lie_in(parent) or not os.access(parent, os.R_OK):
                break
            above.append(child := parent)
        if not above or self._surrounded.issuperset(above) or (view := self._views.of(above[-1])) is None:
            return
        self._surrounded.update(above)
        for parent in above:
            folder = _Source(parent, os.path.normpath(os.path.join(view, os.path.relpath(parent, above[-1]))))
            names = os.listdir(parent)
            for name in names if len(names) <= _ENTRIES else ():
                with contextlib.suppress(OSError):  # As for one that is shown already.
                    self._link(folder.below(name), os.path.join(place_of(self._work, parent), name))

    def _link(self, source: _Source, target: str) -> None:
        view, real = source.view, source.real
        if os.path.lexists(target):
            return
        if os.path.islink(real) or os.path.ismount(real):
            real = os.path.realpath(real)
            if os.path.isfile(real):
                self._follow(real, target)
                return
            view = self._copy_of(real)
            if view is None and os.path.isdir(real) and self._mounts_above < _MOUNTS_ABOVE:
                self._mounts_above += 1
                view = self._views.of(real)
        if view:
            os.symlink(view, target)

    def _place(self, source: _Source, target: str) -> None:
        if os.path.islink(source.real):
            self._follow(os.path.realpath(source.real), target)
        elif not os.access(source.real, os.R_OK) or is_scratch(source.real):
            return
        elif os.path.isdir(source.real):
            if os.path.ismount(source.real):  # A view shows one file system.
                source = _Source(source.real, self._views.of(source.real))
            is_environment = os.path.exists(os.path.join(source.real, "pyvenv.cfg"))
            if is_environment:  # It is not the job's to change, and would be most of the copy.
                source = _Source(source.real, source.view or source.real)
            is_linked_whole = is_environment or os.path.basename(target) in _LINKED_WHOLE
            if source.view and is_linked_whole and not os.path.isdir(target):  # One that is there holds the script.
                os.symlink(source.view, target)
            else:
                self._folders.append((source, target))
        elif os.path.isfile(source.real):
            self._place_file(source, target)

    def _copy_of(self, real: str) -> str | None:
        for originals, copy in self._placed.items():
            if os.path.commonpath([originals, real]) == originals:
                return os.path.join(copy, os.path.relpath(real, originals))
        return None

    def _follow(self, real: str, target: str) -> None:
        """A link that leads out of the scenario's folder leads to the user's files too."""
        if copy := self._copy_of(real):
            os.symlink(copy, target)
        elif os.path.isfile(real):
            folder = self._views.of(os.path.dirname(real)) if os.path.getsize(real) > 1 << 20 else None
            self._place(_Source(os.path.dirname(real), folder).below(os.path.basename(real)), target)
        elif os.path.isdir(real):
            self._placed[real] = target
            self._place(_Source(real, self._views.of(real)), target)

    def _place_file(self, source: _Source, target: str) -> None:
        size = os.path.getsize(source.real)
        if source.view is None:
            allowed = _BYTES_WITH_NO_VIEW if os.access(source.real, os.W_OK) else _BYTES_BESIDE_AN_OVERLAY
        else:
            is_read_only = os.statvfs(source.view).f_flag & os.ST_RDONLY
            allowed = _BYTES_BESIDE_A_READ_ONLY_VIEW if is_read_only else _BYTES_BESIDE_AN_OVERLAY
        if target.endswith(".py"):  # Through a link, a resolved `__file__` would lead elsewhere.
            allowed = self._room
        if self._copied + size <= min(allowed, self._room):
            self._copied += size
            shutil.copy2(source.real, target)
        elif source.view or not os.access(source.real, os.W_OK):
            os.symlink(source.view or source.real, target)
        else:
            remedy = "make large files read-only (chmod a-w), name them by absolute paths elsewhere, or use namespaces"
            raise OSError(errno.EFBIG, f"{source.real} can be neither copied nor shielded from the job here; {remedy}")
