"""Pack what nodes need, as text that fits on one line of a step's input."""

import base64
import io
import os
import tarfile
import zipfile
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path

from faultbox.node.protocol import PACKAGE_FOLDER
from faultbox.plumbing.errors import Skip

LIMIT_MIB = 32  # `srun` moves its input a kilobyte at a time.
_LEFT_BEHIND = (".git", "__pycache__", "faultbox-results")


@cache
def resident_archive() -> bytes:
    """Of faultbox, only the node package. Sent even where it is installed, so that versions match."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.writestr("faultbox/__init__.py", "")
        for path in Path(PACKAGE_FOLDER).rglob("*.py"):
            archive.write(path, "faultbox/node" / path.relative_to(PACKAGE_FOLDER))
    return base64.b64encode(packed.getvalue())


@lru_cache(maxsize=4)
def folder_archive(folder: Path) -> bytes:
    packed, size = io.BytesIO(), 0
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
        for path in _contents(folder):
            size += tarfile.BLOCKSIZE + path.lstat().st_size
            if size > LIMIT_MIB << 20:
                raise Skip(
                    f"not every node can see {folder}, and at over {LIMIT_MIB} MiB it is too large to send; "
                    "move it to a shared file system, or give the scenario a smaller folder"
                )
            archive.add(path, str(path.relative_to(folder)), recursive=False, filter=_ownerless)
    return packed.getvalue()


def _ownerless(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """A container's root may not be allowed to give files away."""
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def _contents(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        is_environment = {name for name in folders if Path(parent, name, "pyvenv.cfg").exists()}
        folders[:] = sorted({*folders} - {*_LEFT_BEHIND} - is_environment)
        yield from (Path(parent, name) for name in (*folders, *files))
