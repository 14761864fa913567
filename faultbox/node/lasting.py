"""Tell the files that go with the run from those that outlive it, which no fault may damage."""

from __future__ import annotations

import contextlib
import glob
import os
import secrets
import shutil
from typing import Iterator, Sequence

_DRAFT = ".faultbox-draft-"


def outlives_the_run(path: str, temporary: Sequence[str], overlays: Sequence[str]) -> bool:
    """`temporary` folders are removed with the job, and so is what is written in `overlays`. All are real paths."""
    real = os.path.realpath(path)
    if _lies_in(overlays, real):
        return False
    if not _lies_in(temporary, real):
        return True
    try:
        file = os.stat(real)
    except OSError:
        return False
    return file.st_nlink > 1 and _hard_links_in(temporary, file) < file.st_nlink


def _lies_in(folders: Sequence[str], real: str) -> bool:
    return any(real.startswith(folder + os.sep) for folder in folders)


def _hard_links_in(folders: Sequence[str], file: os.stat_result) -> int:
    found = set()
    for parent, _, names in (level for folder in folders for level in os.walk(folder)):
        for path in (os.path.join(parent, name) for name in names):
            with contextlib.suppress(OSError):
                if os.path.samestat(os.lstat(path), file):
                    found.add(path)
    return len(found)


@contextlib.contextmanager
def written_whole(path: str, node_folder: str) -> Iterator[str]:
    """Where to write in place of `path`, which then gets all of the content, or none if the process dies."""
    real, name = os.path.realpath(path), _DRAFT + secrets.token_hex(6)
    folder = os.path.join(os.path.dirname(real), name)
    is_a_file = not os.path.exists(real) or (os.path.isfile(real) and os.access(real, os.W_OK))
    if not (is_a_file and os.access(os.path.dirname(real), os.W_OK | os.X_OK)):
        yield path  # A device, or a write that is about to fail in its own words.
        return
    os.symlink(folder, os.path.join(node_folder, name))
    os.mkdir(folder)
    try:
        draft = os.path.join(folder, os.path.basename(path))  # torch records the name in the file.
        yield draft
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(real, draft)
        shutil.move(draft, real)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os.unlink(os.path.join(node_folder, name))


def remove_drafts(node_folder: str) -> None:
    """Those of processes that died in `written_whole`."""
    for link in glob.glob(os.path.join(glob.escape(node_folder), f"{_DRAFT}*")):
        shutil.rmtree(os.readlink(link), ignore_errors=True)
