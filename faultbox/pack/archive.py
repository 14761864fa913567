"""Read the files twice: once to learn the names in them, and once to write them without."""

import contextlib
import getpass
import os
import re
import socket
import tarfile
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from faultbox import detect
from faultbox.model.evidence import NODE_FILE, read_node
from faultbox.pack.contents import Unfit, rewrite
from faultbox.plumbing.errors import InputError
from faultbox.privacy.scrubber import Scrubber

_SUFFIXES = (".tar.gz", ".tgz")
_SIGNATURE = {"comment": "faultbox pack"}


class Packed(NamedTuple):
    archive: Path
    files: int
    replaced: dict[str, int]  # How many different ones of each kind.
    left_out: list[str]
    same_findings: bool


def pack(paths: Sequence[Path], out: Path | None = None, also: Sequence[str] = ()) -> Packed:
    """Pack bundles, evidence folders or logs. `out` is the archive, or a folder for it; `also` holds more names."""
    left_out: list[str] = []
    files = dict(_files(paths, left_out))
    scrubber = _acquainted(files, also, left_out)
    if not files:
        raise InputError("\n".join(left_out) or f"{', '.join(map(str, paths))}: holds nothing to pack")
    name = scrubber.scrub(paths[0].resolve().name.lstrip(".")) if len(paths) == 1 and paths[0].is_dir() else ""
    name = name or "evidence"
    archive = out if out and out.name.endswith(_SUFFIXES) else (out or Path()) / f"{name}.tar.gz"
    if os.path.lexists(archive) and not _is_ours(archive):
        raise InputError(f"{archive}: faultbox pack did not write this, so choose another --out")
    try:
        with tempfile.TemporaryDirectory(prefix="faultbox-") as staging:
            root = Path(staging, name)
            for path, inside in files.items():
                _stage(path, root / scrubber.scrub(inside), scrubber)
            same_findings = _conclusions(paths) == _conclusions([root])
            _write(root, archive)
    except OSError as error:
        raise InputError(f"{archive}: cannot be written: {error.strerror}") from None
    return Packed(archive, len(files), scrubber.counts, left_out, same_findings)


def _files(paths: Sequence[Path], left_out: list[str]) -> Iterator[tuple[Path, str]]:
    """Each file, with its name in the archive."""
    for number, path in enumerate(paths, 1):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        part = f"{number}/" if len(paths) > 1 else ""
        if path.is_file():
            yield path, (part if sum(other.name == path.name for other in paths) > 1 else "") + path.name
        for file in sorted(path.rglob("*")):
            inside = file.relative_to(path)
            if any(name.startswith(".") for name in inside.parts):
                continue
            if file.is_symlink():
                left_out.append(f"{file}: it is a link")
            elif file.is_file() and not _is_ours(file):
                yield file, part + inside.as_posix()


def _acquainted(files: dict[Path, str], also: Sequence[str], left_out: list[str]) -> Scrubber:
    """A scrubber that has read every file. Those that it cannot read are taken out of `files`."""
    scrubber = Scrubber()

    def learn(text: str) -> str:
        scrubber.learn(text)
        return text

    for word in filter(None, also):
        scrubber.add_word(word)
    for path in (path for path in files if path.name == NODE_FILE):
        with contextlib.suppress(InputError):  # It is then scrubbed like any other file.
            scrubber.add("host", read_node(path).host)
    with Path(os.devnull).open("wb") as nowhere:
        for path in list(files):
            try:
                rewrite(path, learn, nowhere)
            except Unfit as reason:
                left_out.append(f"{path}: {reason}")
                del files[path]
    # Whoever packs the evidence has usually run the job.
    scrubber.add("host", socket.gethostname())
    with contextlib.suppress(OSError, KeyError):  # A container's user may have no name.
        scrubber.add("user", getpass.getuser())
    for name, value in os.environ.items():
        if re.search(r"TOKEN$|SECRET|PASSW|_KEY$", name):
            scrubber.add("secret", value)
    return scrubber


def _stage(path: Path, copy: Path, scrubber: Scrubber) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    try:
        with copy.open("xb") as target:
            rewrite(path, scrubber.scrub, target)
    except (Unfit, FileExistsError) as reason:
        raise InputError(f"{path}: cannot be packed: {reason}") from None


def _conclusions(paths: Sequence[Path]) -> list[tuple[str, str, list[int], list[int]]]:
    """What must survive. A host that is named after a word of an error message would take that word along."""
    with contextlib.suppress(InputError):
        return sorted((one.kind, one.role, one.ranks, one.nodes) for one in detect.diagnose(paths).findings)
    return []


def _write(root: Path, archive: Path) -> None:
    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    archive.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=archive.parent) as beside:
        draft = Path(beside, "packed.tar.gz")  # gzip records this name.
        with tarfile.open(draft, "w:gz", compresslevel=6, pax_headers=_SIGNATURE) as tar:
            tar.add(root, root.name, filter=anonymous)
        draft.replace(archive)


def _is_ours(path: Path) -> bool:
    if path.name.endswith(_SUFFIXES):
        with contextlib.suppress(OSError, EOFError, tarfile.TarError), tarfile.open(path) as tar:
            return tar.pax_headers == _SIGNATURE
    return False
