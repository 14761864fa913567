"""Apply a change to all the text in a file, whatever its format, and keep the format."""

import codecs
import gzip
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec

from faultbox.detect.state.dumps import is_dump, read_dump
from faultbox.plumbing.compressed import CODECS, open_plain
from faultbox.plumbing.errors import InputError
from faultbox.plumbing.files import pretty_json
from faultbox.plumbing.unpickle import load_plain
from faultbox.privacy.documents import Change, changed
from faultbox.privacy.search import overlapping, whole_lines

Advance = Callable[[int], None]  # Is told the size of each piece that is done.

_BLOCK = 1 << 20
_LARGEST_JSON = 4 << 20


class _Parsed(NamedTuple):
    value: Any
    encode: Callable[[Any], bytes]


class Unfit(Exception):
    """The file cannot be checked for what is private, so it must stay out."""


def read(path: Path, learn: Callable[[str], None], advance: Advance) -> None:
    """Gives `learn` every text that `rewrite` will change."""

    def unchanged(text: str) -> str:
        learn(text)
        return text

    with _unfit_on_error(path):
        if is_dump(path):
            read_dump(path, path.name)  # It refuses one that is damaged or hostile.
        if document := _document(path):
            changed(document.value, unchanged)
            return
        with open_plain(path) as source:
            for block in overlapping(_blocks(source)):
                learn(block)
                advance(len(block))


def rewrite(path: Path, change: Change, target: IO[bytes], advance: Advance) -> None:
    with _unfit_on_error(path):
        if document := _document(path):
            target.write(document.encode(changed(document.value, change)))
            return
        with open_plain(path) as source, _compressing(path.suffix, target) as plain:
            for block in whole_lines(_blocks(source)):
                plain.write(change(block).encode(errors="surrogateescape"))
                advance(len(block))


@contextmanager
def _unfit_on_error(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise Unfit(str(error).removeprefix(f"{path.name}: ")) from None
    except (OSError, RecursionError, ValueError) as error:
        raise Unfit(getattr(error, "strerror", None) or str(error)) from None


def _document(path: Path) -> _Parsed | None:
    """A dump, or JSON, whose escapes could hide a name from a search of the raw text."""
    if is_dump(path):
        data = path.read_bytes()
        if data.startswith(pickle.PROTO):
            return _Parsed(load_plain(data), partial(pickle.dumps, protocol=2))
        return _Parsed(msgspec.json.decode(data.removeprefix(codecs.BOM_UTF8)), msgspec.json.encode)
    if path.suffix == ".json" and path.stat().st_size <= _LARGEST_JSON:
        with suppress(msgspec.DecodeError, UnicodeError):
            return _Parsed(msgspec.json.decode(path.read_bytes()), pretty_json)
    return None


def _compressing(suffix: str, target: IO[bytes]) -> Any:
    if suffix in (".gz", ".tgz"):
        return gzip.GzipFile("", "wb", compresslevel=6, fileobj=target, mtime=0)  # With no name and no time.
    return CODECS[suffix].open(target, "wb") if suffix in CODECS else nullcontext(target)


def _blocks(source: IO[bytes]) -> Iterator[str]:
    start = source.read(_BLOCK)
    blocks = chain([start], iter(lambda: source.read(_BLOCK), b""))
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return codecs.iterdecode(blocks, "utf-16", "replace")
    if b"\0" in start[:512]:
        raise Unfit("it is neither text nor a dump")
    return codecs.iterdecode(blocks, "utf-8", "surrogateescape")
