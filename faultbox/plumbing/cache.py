"""What is built once, in the user's cache. Each folder appears whole or not at all, however many builders there are."""

import contextlib
import hashlib
import os
import platform
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import platformdirs

from faultbox.plumbing.errors import Skip


def folder_for(kind: str, label: str, files: Iterable[Path], facts: Iterable[str]) -> Path:
    """Its name changes with anything that goes into the build. Machines that share a home may differ in their libc."""
    digest = hashlib.sha256(repr([platform.machine(), platform.libc_ver(), *facts]).encode())
    for file in files:
        digest.update(file.read_bytes())
    return platformdirs.user_cache_path("faultbox") / kind / f"{label}-{digest.hexdigest()[:16]}"


def require_executable() -> None:
    """Raises Skip if no library could be loaded from the cache, as from some clusters' home folders."""
    cache = platformdirs.user_cache_path("faultbox")
    nearest = next(folder for folder in (cache, *cache.parents) if os.access(folder, os.F_OK))
    if os.statvfs(nearest).f_flag & os.ST_NOEXEC:
        raise Skip(f"{cache} is mounted noexec, so nothing in it can run: set XDG_CACHE_HOME to a folder elsewhere")


@contextlib.contextmanager
def locked(folder: Path, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Of several threads or processes, one builds and the others wait. Raises Skip if the cache cannot be written."""
    import fcntl  # Absent on Windows, where this module must still load.

    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with folder.with_name(f"{folder.name}.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                on_wait()
                fcntl.flock(lock, fcntl.LOCK_EX)
            for abandoned in folder.parent.glob(f"{folder.name}.work-*"):  # By a builder that was killed.
                shutil.rmtree(abandoned, ignore_errors=True)
            yield
    except OSError as error:
        remedy = "set XDG_CACHE_HOME to a folder that can be written"
        raise Skip(f"nothing can be built in {folder.parent} ({error}): {remedy}") from error


@contextlib.contextmanager
def workshop(folder: Path) -> Iterator[Path]:
    """With the lock held: a scratch folder on the same disk."""
    with tempfile.TemporaryDirectory(prefix=f"{folder.name}.work-", dir=folder.parent) as scratch:
        yield Path(scratch)


@contextlib.contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """With the lock held: an empty folder, which takes the place of `folder` if the block ends well."""
    with workshop(folder) as scratch:
        fresh = scratch / folder.name
        fresh.mkdir()
        yield fresh
        for path in (fresh, *fresh.iterdir()):
            path.chmod(0o755)  # A container's user is not ours.
        shutil.rmtree(folder, ignore_errors=True)
        fresh.rename(folder)
