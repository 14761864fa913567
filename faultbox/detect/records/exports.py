"""What log stores and notebooks export, as the lines that the job printed.

A row becomes `[pod/NAME] TIME MESSAGE`, which is what `kubectl logs --prefix --timestamps` prints.
"""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timezone
from itertools import chain, islice
from typing import Any

import msgspec

MAX_DOCUMENT = 256 << 20

# In order of preference, in lower case, and without a leading `@` or `_`.
_MESSAGES = ("log", "message", "line", "textpayload", "msg", "content", "body", "raw", "text", "logmessage")
_TIMES = ("timestamp", "time", "tsns", "ts", "date", "realtime_timestamp", "timegenerated", "asctime")
_SOURCES = ("pod", "pod_name", "podname", "logstream", "logstreamname", "hostname", "host")
_NESTED = ("labels", "kubernetes", "resource", "jsonPayload", "attributes", "stream")

_DOCUMENT = re.compile(
    rb'\s*(?:\[\s*(?:\[\s*)?\{|\{\s*\n|\{\s*"(?:cells|status|events|data|results|hits|took|entries)")'
)
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[.,\d]*")
_PLAIN_WORDS = re.compile(r"[A-Za-z0-9 _.:-]{4,40}")
_ROW_REACH = 4 << 20


class NotALog(Exception):
    """The file is empty, or is not text."""


def unexported(head: bytes, rest: Iterator[bytes]) -> Iterator[bytes]:
    """One JSON document or a table becomes lines. JSON lines are left for `text_of_json_line`."""
    blocks = chain([head], rest)
    if _DOCUMENT.match(head):
        return _of_document(blocks)
    header = head[:4096].partition(b"\n")[0].decode(errors="replace")
    for delimiter in ",;\t":
        names = {_name(name.strip('" \r')) for name in header.split(delimiter)}
        if names & set(_MESSAGES) and names & set(_TIMES):
            return _batched(_of_table(blocks, delimiter))
    return blocks


def text_of_json_line(line: str) -> str:
    try:
        return _text_of_row(msgspec.json.decode(line, type=dict), needs_time=False) or line
    except (msgspec.DecodeError, RecursionError):
        return line


def _name(key: object) -> str:
    return str(key).lower().lstrip("@_").rpartition(".")[2]


def _fields(row: Mapping[str, Any], depth: int = 2) -> dict[str, Any]:
    inner = (_fields(row[key], depth - 1) for key in _NESTED if depth and isinstance(row.get(key), dict))
    own = {_name(key): value for key, value in row.items() if isinstance(value, str | int | float)}
    return {name: value for fields in (*inner, own) for name, value in fields.items()}


def _text_of_row(row: Mapping[str, Any], *, needs_time: bool = True) -> str | None:
    fields = _fields(row)
    message = next((fields[name] for name in _MESSAGES if isinstance(fields.get(name), str)), None)
    times = [fields[name] for name in _TIMES if name in fields]
    if message is None or (needs_time and not times):
        return None
    source = next((re.sub(r"[\s\]/]", "_", str(fields[name])) for name in _SOURCES if fields.get(name)), "")
    prefix = (f"[pod/{source}] " if source else "") + next(filter(None, map(_time, times)), "")
    tracebacks = (text for text in fields.values() if isinstance(text, str) and "\n" in text and text != message)
    lines = "\n".join([text_of_json_line(message) if message.startswith('{"') else message, *tracebacks]).splitlines()
    return "\r".join(prefix + line for line in lines) or " "


def _time(value: object) -> str:
    if digits := re.fullmatch(r"(1\d{9})\.?(\d*)", str(value)):  # Seconds since 1970, or any finer unit.
        return f"{datetime.fromtimestamp(int(digits[1]), timezone.utc):%Y-%m-%dT%H:%M:%S}.{digits[2]:0<9}Z "
    return f"{stamp[0]}Z " if (stamp := _ISO_TIME.match(str(value))) else ""


def _of_document(blocks: Iterator[bytes]) -> Iterator[bytes]:
    data = bytearray()
    for block in blocks:
        data += block
        if len(data) > MAX_DOCUMENT:
            raise NotALog(f"one JSON document of over {MAX_DOCUMENT >> 20} MiB; export it as JSON lines, CSV or text")
    try:
        rows = list(_rows(msgspec.json.decode(data)))
    except (msgspec.DecodeError, RecursionError, TypeError, UnicodeError):
        rows = []
    yield from _batched(_on_their_lines(rows, data)) if rows else [bytes(data)]


def _rows(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        if value and all(isinstance(item, dict) and item.keys() == {"field", "value"} for item in value):  # CloudWatch
            yield from _rows({item["field"]: item["value"] for item in value})
        else:
            yield from chain.from_iterable(map(_rows, value))
    elif not isinstance(value, dict):
        return
    elif "output_type" in value:  # A notebook. Its cells' source code is no part of the log.
        lines = value.get("traceback") or value.get("text") or []
        yield from ("\r".join(str(line).splitlines()) for line in ([lines] if isinstance(lines, str) else lines))
    elif "stream" in value and "values" in value:  # Loki
        entries = (row for row in value["values"] if row[1:])
        yield from _rows([{"labels": value["stream"], "ts": row[0], "line": row[1]} for row in entries])
    elif text := _text_of_row(value):
        yield text
    else:
        yield from _rows(list(value.values()))


def _on_their_lines(rows: list[str], data: bytearray) -> Iterator[str]:
    """A carriage return parts rows that the document has on one line."""
    at = 0
    for row in rows:
        words = _PLAIN_WORDS.findall(row.partition("\r")[0].rpartition("Z ")[2])
        found = data.find(max(words, key=len).encode(), at, at + _ROW_REACH) if words else -1
        yield ("\n" * data.count(b"\n", at, max(at, found)) or "\r") + row
        at = max(at, found + 1)


def _of_table(blocks: Iterator[bytes], delimiter: str) -> Iterator[str]:
    csv.field_size_limit(MAX_DOCUMENT)
    table, line = csv.DictReader(_lines(blocks), delimiter=delimiter, quotechar=None if delimiter == "\t" else '"'), 1
    try:
        for row in table:
            yield "\n" * (table.line_num - line) + (_text_of_row(row) or "")
            line = table.line_num
    except csv.Error as error:
        raise NotALog(f"line {table.line_num} of the table: {error}") from None


def _lines(blocks: Iterator[bytes]) -> Iterator[str]:
    rest = b""
    for block in chain(blocks, [b"\n"]):
        *lines, rest = (rest + block).split(b"\n")
        for line in lines:
            yield line.decode(errors="replace").rstrip("\r").replace("\r", "\v").replace("\0", "") + "\n"


def _batched(pieces: Iterable[str]) -> Iterator[bytes]:
    pieces = iter(pieces)
    while batch := "".join(islice(pieces, 4096)):
        yield batch.encode(errors="replace")
