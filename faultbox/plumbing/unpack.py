"""Unpack a stranger's tar or zip archive: plain files only, inside one folder, up to a limit."""

import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections import deque
from collections.abc import Iterator
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO

from faultbox.plumbing.compressed import TOO_LARGE, open_plain, size_limit
from faultbox.plumbing.errors import InputError

MAX_MEMBERS = 50_000

_Entry = tuple[str, int, IO[bytes] | None]  # Its name and size, and its content if it is a plain file.
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError)


def unpack(archive: Path, into: Path) -> None:
    try:
        deque(_checked_files(archive), maxlen=0)  # A refusal must not wait for thousands of files to be written.
        for name, source in _checked_files(archive):
            (target := into / name).parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as file:
                shutil.copyfileobj(source, file)
    except (*_DAMAGE, OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{archive}: cannot be unpacked: {error}") from None


def _checked_files(archive: Path) -> Iterator[tuple[PurePosixPath, IO[bytes]]]:
    room = size_limit(archive)
    for count, (name, size, source) in enumerate((_of_zip if archive.suffix == ".zip" else _of_tar)(archive), 1):
        if count > MAX_MEMBERS:
            raise InputError(f"{archive}: holds more than the limit of {MAX_MEMBERS:,} files")
        room -= size  # A sparse member takes no room until it is written out.
        if room < 0:
            raise InputError(f"{archive}: {TOO_LARGE}")
        windows = PureWindowsPath(name)  # It knows both separators, and drives.
        if windows.anchor or ".." in windows.parts:
            raise InputError(f"{archive}: {name!r} would land outside the archive's folder")
        if source:
            yield PurePosixPath(name), source


def _of_tar(archive: Path) -> Iterator[_Entry]:
    with open_plain(archive) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
        yield from ((one.name, one.size, tar.extractfile(one) if one.isfile() else None) for one in tar)


def _of_zip(archive: Path) -> Iterator[_Entry]:
    with zipfile.ZipFile(archive) as folder:
        for one in folder.infolist():
            with folder.open(one) as source:
                is_file = not (one.is_dir() or stat.S_ISLNK(one.external_attr >> 16))
                yield one.filename, one.file_size, source if is_file else None
