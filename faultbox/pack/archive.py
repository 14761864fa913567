"""Read the files twice: once to learn the names in them, and once to write them without."""

import contextlib
import gzip
import os
import tarfile
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from faultbox.model.pods import POD_FILE, read_pod
from faultbox.pack import contents, meaning
from faultbox.pack.progress import Counted, FilePass, Show
from faultbox.plumbing.errors import InputError
from faultbox.plumbing.outputs import draft_beside, keep
from faultbox.privacy.scrubber import Scrubber
from faultbox.privacy.search import Mention

_SUFFIXES = (".tar.gz", ".tgz")
_SIGNATURE = {"comment": "faultbox pack"}


class Packed(NamedTuple):
    archive: Path
    files: int
    replaced: dict[str, int]  # How many different ones of each kind.
    left_out: list[str]
    same_findings: bool


def pack(
    paths: Sequence[Path], out: Path | None = None, also: Sequence[str] = (), show: Show = lambda step, share: None
) -> Packed:
    """Pack bundles, evidence folders or logs. `out` is the archive, or a folder for it; `also` holds more names."""
    left_out: list[str] = []
    files = dict(_files(paths, left_out))
    name = paths[0].resolve().name.lstrip(".") if len(paths) == 1 and paths[0].is_dir() else ""
    scrubber = _acquainted(files, also, left_out, show)
    if not files:
        raise InputError("\n".join(left_out) or f"{', '.join(map(str, paths))}: holds nothing to pack")
    scrubber.learn("\n".join([name, *files.values()]))
    name = scrubber.scrub(name) or "evidence"
    is_typed = out is not None and out.name.endswith(_SUFFIXES)
    archive = out if out and is_typed else (out or Path()) / f"{name}.tar.gz"
    with draft_beside(archive) as draft, tempfile.TemporaryDirectory(prefix="faultbox-") as staging:
        root = Path(staging, name)
        for path in (step := FilePass("replacing", files, show)):
            _stage(path, root / scrubber.scrub(files[path]), scrubber, step)
        show("comparing the findings", 0)
        same_findings = meaning.conclusions(paths) == meaning.conclusions([root])
        _write(root, draft, show)
        archive = keep(draft, archive, is_typed=is_typed)
    return Packed(archive, len(files), scrubber.counts, left_out, same_findings)


def _files(paths: Sequence[Path], left_out: list[str]) -> Iterator[tuple[Path, str]]:
    """Each file, with its name in the archive."""
    names = Counter(path.name for path in paths)
    for number, path in enumerate(paths, 1):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        part = f"{number}/" if len(paths) > 1 else ""
        if path.is_file():
            yield path, (part if names[path.name] > 1 else "") + path.name
        for file in sorted(path.rglob("*")):
            inside = file.relative_to(path)
            if any(name.startswith(".") for name in inside.parts):
                continue
            if file.is_symlink():
                left_out.append(f"{file}: it is a link")
            elif file.is_file() and not _is_ours(file):
                yield file, part + inside.as_posix()


def _acquainted(files: dict[Path, str], also: Sequence[str], left_out: list[str], show: Show) -> Scrubber:
    """A scrubber that has read every file. Those that it cannot read are taken out of `files`."""
    scrubber = Scrubber(meaning.telling_words(), meaning.host_ending)
    for word in filter(None, also):
        scrubber.add(Mention("name", word))
    for path in (step := FilePass("reading", files, show)):
        try:
            contents.read(path, scrubber.learn, step.advance)
        except contents.Unfit as reason:
            left_out.append(f"{path}: {reason}")
            del files[path]
        if path.name == POD_FILE:
            with contextlib.suppress(InputError):  # It is then scrubbed like any other file.
                scrubber.add(Mention("host", read_pod(path).name))
    scrubber.learn_this_machine()
    return scrubber


def _stage(path: Path, copy: Path, scrubber: Scrubber, step: FilePass) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    try:
        with copy.open("xb") as target:
            contents.rewrite(path, scrubber.scrub, target, step.advance)
        os.utime(copy, (path.stat().st_mtime,) * 2)
    except (contents.Unfit, FileExistsError) as reason:
        raise InputError(f"{path}: cannot be packed: {reason}") from None


def _write(root: Path, archive: Path, show: Show) -> None:
    """It names no owner, and gzip's header no file."""
    step = FilePass("compressing", sorted(path for path in root.rglob("*") if path.is_file()), show)
    with (
        archive.open("wb") as file,
        gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as zipped,
        tarfile.open(fileobj=zipped, mode="w", pax_headers=_SIGNATURE) as tar,
    ):
        for path in step:
            member = tarfile.TarInfo(path.relative_to(root.parent).as_posix())
            member.size, member.mtime = path.stat().st_size, int(path.stat().st_mtime)
            with path.open("rb") as source:
                tar.addfile(member, Counted(source, step))


def _is_ours(path: Path) -> bool:
    if path.name.endswith(_SUFFIXES):
        with contextlib.suppress(OSError, EOFError, tarfile.TarError), tarfile.open(path) as tar:
            return tar.pax_headers == _SIGNATURE
    return False
