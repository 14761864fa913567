"""Keep secrets out of everything that faultbox shows a reader.

A secret is often named in one line, as by `export`, and bare in the line that a finding quotes. So whatever reads
evidence passes it to `notice`, and a secret that this process has once seen is masked in all that it shows from then
on. Findings keep the real lines until they are shown, so masking cannot change a verdict.
"""

import contextlib
import os
import re
import threading
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from faultbox.plumbing.text import printable
from faultbox.privacy.documents import changed
from faultbox.privacy.search import Mention, Search
from faultbox.privacy.secrets import DISTINCTIVE, SECRET_TELLTALES, is_distinctive, own_secrets

MASK = "***"
START = 1 << 20  # Of a log, where a job prints its command and its settings.

_CUT = re.compile(r"$| ?…|\.\.\.", re.MULTILINE)


class _Known:
    """Secrets by their first characters, so that the time to mask a text does not grow with their number."""

    def __init__(self) -> None:
        self._by_start: dict[str, set[str]] = {}
        self._lock = threading.Lock()  # Scenarios are judged side by side.
        self.add(own_secrets())

    def add(self, mentions: Iterable[Mention]) -> None:
        self.update([mention.word for mention in mentions if is_distinctive(mention.word)])

    def all(self) -> set[str]:
        with self._lock:
            return set().union(*self._by_start.values())

    def update(self, secrets: Iterable[str]) -> None:
        with self._lock:
            for secret in secrets:
                self._by_start.setdefault(secret[:DISTINCTIVE], set()).add(secret)

    def spans_in(self, text: str) -> list[tuple[int, int]]:
        """Also of a secret's start, where a long line was cut short."""
        spans = []
        with self._lock:
            for start in range(len(text) if self._by_start else 0):
                for secret in self._by_start.get(text[start : start + DISTINCTIVE], ()):
                    here = text[start : start + len(secret)]
                    end = start + len(os.path.commonprefix([secret, here]))  # noqa: RUF071
                    if end == start + len(secret) or _CUT.match(text, end):
                        spans.append((start, end))
        return spans


_known = cache(_Known)


def notice(text: str) -> None:
    _known().add(Search(SECRET_TELLTALES).new_mentions(text))


def noticed() -> set[str]:
    """For a process that reads evidence to give to the one that shows it, which passes them to `remember`."""
    return _known().all()


def remember(secrets: Iterable[str]) -> None:
    _known().update(secrets)


def noticing_start(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The same blocks. To search the whole of a large log would take longer than to diagnose it."""
    room = START
    for block in blocks:
        if room > 0:
            notice(block[:room].decode(errors="replace"))
            room -= len(block)
        yield block


def notice_folder(folder: Path) -> None:
    """A bundle's scenario may set a secret, and its logs may have been read only by an outside detector."""
    for path in folder.rglob("*"):
        if path.suffix in (".yaml", ".log") and path.is_file():
            with contextlib.suppress(OSError), path.open(errors="replace", encoding="utf-8") as file:
                notice(file.read(START))


def masked(text: str) -> str:
    mentions = list(Search(SECRET_TELLTALES).new_mentions(text))
    _known().add(mentions)
    spans = _known().spans_in(text)
    for _, word, before, after in mentions:  # A short one is masked only here.
        places = re.finditer(f"{re.escape(before)}({re.escape(word)}){re.escape(after)}", text)
        spans += [place.span(1) for place in places]
    pieces, at = [], 0
    for start, end in sorted(spans):
        pieces += [text[at:start], MASK] if start >= at else []
        at = max(at, end)
    return "".join(pieces) + text[at:]


def for_reader(text: str) -> str:
    """Other people's text, with no secret in it and nothing that could drive a terminal."""
    return printable(masked(text))


def masked_document(document: Any) -> Any:
    return changed(changed(document, masked), masked)  # A later string may give away a secret in an earlier one.
