"""The one rule for all that faultbox writes: it destroys nothing that it cannot make again.

- A result that the same command makes anew replaces an earlier one, if faultbox wrote that and nobody has changed it
  since. `SealedFormat` is for a single file, and `Ledger` for several in a folder.
- Anything else is never replaced. `keep` and `create` are for a file, and `new_folder` for a folder.
- If something is in the way, a name that the user typed is refused, and a name that faultbox chose gets a number.
"""

import contextlib
import filecmp
import hashlib
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import msgspec

from faultbox.plumbing.errors import InputError
from faultbox.plumbing.files import pretty_json, write_atomically

_SEAL = re.compile(rb"<!-- faultbox sha256:([0-9a-f]{64}) -->\n?")


def in_the_way(path: Path, remedy: str = "choose another --out") -> InputError:
    return InputError(f"{path}: faultbox did not write this, or it was edited since; move it away, or {remedy}")


@dataclass(frozen=True)
class SealedFormat:
    """A sort of file that ends in a comment with its own digest, so that nothing need lie beside it."""

    start: bytes
    signature: bytes  # What another program's file of this format lacks.

    def check(self, path: Path) -> None:
        """Raises InputError unless `write` may go on. For a command to call before it does its work."""
        with _writing(path):
            if path.is_file() and path.stat().st_size and not self._is_untouched(path):
                raise in_the_way(path, "choose another name")

    def write(self, path: Path, content: bytes) -> None:
        self.check(path)
        content = content.rstrip(b"\n") + b"\n"
        content += f"<!-- faultbox sha256:{_digest(content)} -->\n".encode()
        with _writing(path):
            if path.exists() and not path.is_file():  # A pipe or a device, which a rename would remove.
                path.write_bytes(content)
            else:
                write_atomically(Path(os.path.realpath(path)), content)

    def _is_untouched(self, path: Path) -> bool:
        with path.open("rb") as file:
            if (start := file.read(len(self.start))).lower() != self.start:
                return False
            content = start + file.read()
        if (seal := _SEAL.search(content)) is None:  # The first releases wrote none.
            return self.signature in content
        return seal.end() == len(content) and seal[1].decode() == _digest(content[: seal.start()])


HTML = SealedFormat(b"<!doctype html", " · faultbox</title>".encode())
JUNIT = SealedFormat(b"<?xml", b'<testsuites><testsuite name="faultbox')


@dataclass(frozen=True)
class Ledger:
    """A hidden file with the digest of each file that faultbox has written in its folder."""

    path: Path

    def record(self, contents: Iterable[tuple[Path, bytes]]) -> None:
        """In place of all that it held."""
        write_atomically(self.path, pretty_json({self._name(path): _digest(content) for path, content in contents}))

    def untouched(self, paths: Iterable[Path]) -> set[Path]:
        """Those of these files that are still as faultbox wrote them."""
        digests = self._read()
        listed = (path for path in paths if self._name(path) in digests and path.is_file() and not path.is_symlink())
        return {path for path in listed if _digest(path.read_bytes()) == digests[self._name(path)]}

    def check(self, paths: Iterable[Path]) -> None:
        """Raises InputError unless each of these is absent, or may be replaced."""
        there = [path for path in paths if os.path.lexists(path)]
        if changed := sorted(set(there) - self.untouched(there)):
            raise in_the_way(changed[0])

    def write(self, files: Mapping[str, bytes]) -> None:
        """These files, by name, take the place of all the earlier ones that nobody has changed."""
        folder = self.path.parent
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder}: not a folder; choose another --out")
        with _writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            contents = {folder / name: content for name, content in files.items()}
            self.check(contents)
            for path in self.untouched(folder.iterdir()):
                if contents.get(path) != path.read_bytes():  # First, so that an interruption leaves none unlisted.
                    path.unlink()
            self.record(contents.items())
            for path, content in contents.items():
                write_atomically(path, content)

    def add(self, name: str, content: bytes) -> Path:
        """One more, when it is too late to refuse: it gets a number if something is in the way."""
        wanted = self.path.parent / name
        with _writing(wanted):
            path = next(
                one for one in _numbered(wanted, wanted.suffix) if not os.path.lexists(one) or self.untouched([one])
            )
            write_atomically(path, content)
            write_atomically(self.path, pretty_json({**self._read(), self._name(path): _digest(content)}))
        return path

    def _name(self, path: Path) -> str:
        return ascii(path.relative_to(self.path.parent).as_posix())[1:-1]  # A name need not be valid UTF-8.

    def _read(self) -> Mapping[str, str]:
        try:
            return msgspec.json.decode(self.path.read_bytes(), type=dict[str, str]) if self.path.exists() else {}
        except msgspec.DecodeError:
            raise in_the_way(self.path) from None


@contextlib.contextmanager
def draft_beside(path: Path) -> Iterator[Path]:
    """Where to write a large file for `keep`. Whatever is still there afterwards is removed."""
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as beside:
            yield Path(beside, "draft")


def keep(content: bytes | Path, path: Path, *, is_typed: bool = False) -> Path:
    """Write these bytes, or move this draft, and replace nothing. Returns where they are.

    A file with the very same content counts as this one. If another is there, a name that `is_typed` by the user is
    refused, and any other becomes `name.2.yaml`, `name.3.yaml` and so on.
    """
    with draft_beside(path) as draft:
        if isinstance(content, Path):
            draft = content
        else:
            draft.write_bytes(content)
        for place in _numbered(path, "".join(re.findall(r"(?:\.tar)?\.\w+$", path.name))):
            try:
                place.open("x").close()  # Holds the name against other processes.
            except FileExistsError:
                if place.is_file() and filecmp.cmp(place, draft, shallow=False):
                    break
                if is_typed:
                    raise InputError(f"{path}: exists already; move it away, or choose another name") from None
            else:
                draft.replace(place)
                break
    return place


def create(content: bytes, path: Path) -> bool:
    """For a file that is the user's from now on. False if there is one already."""
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("xb") as file:
                file.write(content)
        except FileExistsError:
            return False
    return True


def new_folder(path: Path) -> Path:
    """Make an empty folder that no other process has: `name`, or else `name.2`, `name.3` and so on."""
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        for place in _numbered(path):
            with contextlib.suppress(FileExistsError):
                place.mkdir()
                break
    return place


def _numbered(path: Path, suffix: str = "") -> Iterator[Path]:
    yield path
    yield from (path.with_name(f"{path.name.removesuffix(suffix)}.{number}{suffix}") for number in count(2))


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
