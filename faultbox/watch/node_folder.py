"""One node's folder under `--out`, which the watches on several nodes may share."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from faultbox.bundle.layout import EVIDENCE
from faultbox.plumbing.errors import InputError
from faultbox.plumbing.outputs import new_folder

_MARK = ".watch"


class NodeFolder:
    """A hidden file beside it is touched while its part of the job gets on."""

    def __init__(self, path: Path, mark: IO[bytes]) -> None:
        self.path, self._mark = path, mark
        self._others: dict[Path, int] = {}

    def announce_progress(self) -> None:
        with contextlib.suppress(OSError):  # A file system in trouble is no reason to drop the job.
            os.utime(self._mark.fileno())

    def others_progressed(self) -> bool:
        """Since the last call. Times are compared only for change, since clocks differ."""
        before = self._others
        with contextlib.suppress(OSError):
            marks = [mark for mark in self.path.parent.glob(f".*{_MARK}") if mark.name != Path(self._mark.name).name]
            self._others = {mark: _modified(mark) for mark in marks}
        return any(before.get(mark, modified) != modified for mark, modified in self._others.items())


def _modified(path: Path) -> int:
    with path.open("rb") as file:  # NFS refreshes a file's attributes when it is opened.
        return os.fstat(file.fileno()).st_mtime_ns


@contextlib.contextmanager
def claim(out: Path | None, name: str) -> Iterator[NodeFolder]:
    """A new folder. That of an earlier watch, as before a requeue, stays beside it."""
    out = out or Path("faultbox-results", time.strftime("watch-%Y%m%d-%H%M%S"))
    with contextlib.ExitStack() as held:
        path = new_folder(out / EVIDENCE / name)
        try:
            mark = held.enter_context(path.with_name(f".{path.name}{_MARK}").open("ab"))
        except OSError as error:
            raise InputError(f"{out}: cannot hold the evidence: {error.strerror}") from None
        yield NodeFolder(path, mark)
