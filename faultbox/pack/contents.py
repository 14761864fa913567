"""Apply a change to all the text in a file, whatever its format, and keep the format."""

import codecs
import gzip
import pickle
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import IO, Any

import msgspec

from faultbox.detect.state import is_dump
from faultbox.detect.state.dumps import read_dump
from faultbox.detect.state.unpickle import load_plain
from faultbox.plumbing.compressed import CODECS, open_plain
from faultbox.plumbing.errors import InputError
from faultbox.plumbing.files import pretty_json

Change = Callable[[str], str]

_BLOCK = 1 << 22


class Unfit(Exception):
    """The file cannot be checked for what is private, so it must stay out."""


def rewrite(path: Path, change: Change, target: IO[bytes]) -> None:
    try:
        if is_dump(path):
            target.write(_dump(path, change))
        elif path.suffix == ".gz":
            with open_plain(path) as source, gzip.GzipFile("", "wb", fileobj=target, mtime=0) as zipped:
                _text(source, change, zipped)
        elif path.suffix in CODECS.keys() - {".tgz"}:
            with open_plain(path) as source, CODECS[path.suffix].open(target, "wb") as zipped:
                _text(source, change, zipped)
        elif not _json(path, change, target):
            with path.open("rb") as plain:
                _text(plain, change, target)
    except (OSError, RecursionError) as error:
        raise Unfit(getattr(error, "strerror", None) or str(error)) from None


def _dump(path: Path, change: Change) -> bytes:
    try:
        read_dump(path, path.name)
    except InputError as error:
        raise Unfit(str(error).removeprefix(f"{path.name}: ")) from None
    data = path.read_bytes()
    if data.startswith(pickle.PROTO):
        return pickle.dumps(_changed(load_plain(data), change), protocol=2)
    return msgspec.json.encode(_changed(msgspec.json.decode(data.removeprefix(codecs.BOM_UTF8)), change))


def _json(path: Path, change: Change, target: IO[bytes]) -> bool:
    """Escapes could hide a name from a search of the raw text."""
    if path.suffix != ".json" or path.stat().st_size > _BLOCK:
        return False
    try:
        value = msgspec.json.decode(path.read_bytes())
    except msgspec.DecodeError:
        return False
    target.write(pretty_json(_changed(value, change)))
    return True


def _changed(document: Any, change: Change) -> Any:
    """What the document shares stays shared, so a pickle neither grows nor takes longer than its size."""
    done: dict[int, Any] = {}

    @cache
    def text(key: object, value: str) -> str:
        # The key is context: it is what marks a value as a secret or a host.
        label = f"{key}: " if isinstance(key, str) and change(key) == key else ""
        return change(label + value).removeprefix(label)

    def visit(value: Any, key: object = None) -> Any:
        if isinstance(value, str):
            return text(key, value)
        if isinstance(value, list) and id(value) not in done:
            done[id(value)] = [visit(item) for item in value]
        elif isinstance(value, dict) and id(value) not in done:
            done[id(value)] = {visit(name): visit(item, name) for name, item in value.items()}
        return done.get(id(value), value)

    return visit(document)


def _text(source: IO[bytes], change: Change, target: IO[bytes] | gzip.GzipFile) -> None:
    block = source.read(_BLOCK)
    if block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        block = (block + source.read()).decode("utf-16", errors="replace").encode()
    if b"\0" in block[:512]:
        raise Unfit("it is neither text nor a dump")
    while block:
        block += source.readline(_BLOCK)
        target.write(change(block.decode(errors="surrogateescape")).encode(errors="surrogateescape"))
        block = source.read(_BLOCK)
