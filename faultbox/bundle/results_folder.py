"""A folder of bundles, such as `--out`: which run is writing which, and which are left from earlier runs."""

import contextlib
import os
import re
import struct
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

import msgspec

from faultbox.bundle.layout import RECORD, bundle_folders
from faultbox.bundle.store import Bundle
from faultbox.plumbing.errors import InputError
from faultbox.plumbing.files import pretty_json, write_atomically

_FLOCK = struct.Struct("hhqqi4x")
_EARLIER = ".faultbox-earlier.json"  # When each bundle that the latest run found here was started, by its path.


def bundles_for(out: Path, names: Iterable[str]) -> list[Bundle]:
    """A folder under `out` for each name, safe to type in a shell and different from all the others."""
    taken: set[str] = set()
    bundles = []
    for name in names:
        parts = [
            re.sub(r"[^\w.=,+-]+", "_", part).strip("_.-").encode()[:200].decode(errors="ignore") or "scenario"
            for part in name.split("/")
        ]
        folder = base = "/".join(f"{part}_" if part == "evidence" else part for part in parts)
        copies = 1
        while folder.lower() in taken:
            copies += 1
            folder = f"{base}.{copies}"
        taken.add(folder.lower())
        bundles.append(Bundle(out / folder))
    return bundles


def find_bundles(paths: Sequence[Path]) -> list[tuple[str, Bundle]]:
    """The bundles and hand-made cases at or below these paths, each with its path below the one given."""
    found: list[tuple[str, Bundle]] = []
    for path in paths:
        folders = list(bundle_folders(path))
        if not folders:
            problem = (
                "no bundle here (a folder with evidence/ and scenario.yaml)" if path.exists() else "no such folder"
            )
            raise InputError(f"{path}: {problem}")
        stale = stale_bundles(path, folders)
        for folder in folders:
            name = folder.relative_to(path).as_posix() if folder != path else path.resolve().name
            found.append((name, Bundle(folder, is_stale=folder in stale)))
    return found


def stale_bundles(root: Path, folders: Sequence[Path]) -> set[Path]:
    """Those that a later run into `root`, or into a folder below it, found there and did not replace."""
    outs = {parent for folder in folders for parent in folder.parents if parent.is_relative_to(root)}
    earlier: dict[Path, float | None] = {}
    for out in outs:
        with contextlib.suppress(OSError, msgspec.DecodeError):
            listed = msgspec.json.decode((out / _EARLIER).read_bytes(), type=dict[str, float | None])
            earlier |= {out / name: started_at for name, started_at in listed.items()}
    return {folder for folder in folders if folder in earlier and earlier[folder] == _started_at(folder)}


@contextlib.contextmanager
def claimed(out: Path, bundles: Sequence[Bundle], spared: Collection[Bundle] | None) -> Iterator[None]:
    """Hold these bundles against other runs. What else lies in `out` becomes stale, but for those `spared`.

    With None for `spared`, nothing does.
    """
    with contextlib.ExitStack() as held:
        try:
            out.mkdir(parents=True, exist_ok=True)
            locks = os.open(out, os.O_RDONLY)
            held.callback(os.close, locks)
            for bundle in bundles:
                if _is_anothers(locks, bundle.folder.relative_to(out), claim=True):
                    raise InputError(
                        f"{bundle.folder}: another run is writing this; wait for it, or choose another --out"
                    )
            if spared is not None:
                _note_earlier(out, locks, [bundle.folder for bundle in spared])
        except OSError as error:
            raise InputError(f"{out}: cannot hold the results: {error.strerror}; choose another --out") from None
        yield


def _note_earlier(out: Path, locks: int, spared: Sequence[Path]) -> None:
    earlier = {}
    for folder in bundle_folders(out):
        name = folder.relative_to(out)
        is_spared = any(map(folder.is_relative_to, spared)) or not (folder / RECORD).exists()
        if not is_spared and not _is_anothers(locks, name, claim=False):
            earlier[name.as_posix()] = _started_at(folder)
    if earlier:
        write_atomically(out / _EARLIER, pretty_json(earlier))
    else:
        (out / _EARLIER).unlink(missing_ok=True)


def _is_anothers(out: int, name: Path, claim: bool) -> bool:
    """Whether a live run has claimed this bundle: by a lock on one byte of the folder, which ends with its holder.

    A folder takes only shared locks, so a run takes its own first and then looks for others.
    """
    import fcntl  # Absent on Windows, where bundles are only read.

    def request(kind: int) -> bytes:
        return _FLOCK.pack(kind, os.SEEK_SET, zlib.crc32(bytes(name)), 1, 0)

    with contextlib.suppress(OSError):  # A file system without locks is no reason not to run.
        if claim:
            fcntl.fcntl(out, fcntl.F_OFD_SETLK, request(fcntl.F_RDLCK))
        return bool(_FLOCK.unpack(fcntl.fcntl(out, fcntl.F_OFD_GETLK, request(fcntl.F_WRLCK)))[0] != fcntl.F_UNLCK)
    return False


def _started_at(folder: Path) -> float | None:
    with contextlib.suppress(InputError):
        if record := Bundle(folder).read_record():
            return record.started_at
    return None
