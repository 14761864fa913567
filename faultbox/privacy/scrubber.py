"""Replace who and where, and what is secret, with the same alias each time.

A word is learnt wherever its context gives it away, as in /home/NAME. It is then replaced wherever it stands. One that
could as well be an ordinary word is replaced only in that context.
"""

import contextlib
import getpass
import json
import re
import socket
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from typing import NamedTuple
from urllib.parse import quote

from faultbox.plumbing.phrases import Phrases
from faultbox.privacy.addresses import disguise
from faultbox.privacy.common_words import is_common
from faultbox.privacy.recogniser import TELLTALES, spellings
from faultbox.privacy.search import Mention, Search
from faultbox.privacy.secrets import is_distinctive, own_secrets

_SHORTEST = 3
_LONG_NAME = 8  # From this length on, a user's name is not inside another word by chance.
_SHORTEST_STEM = 5
# Where one word is found as several kinds, the first of these counts.
_KINDS = ("name", "secret", "email", "address", "mac", "id", "host", "user", "account", "project", "hosts", "folder")
_ALPHANUMERIC = frozenset(b"abcdefghijklmnopqrstuvwxyz0123456789")
# After these, a word starts although a letter or a digit comes before it.
_ESCAPE = re.compile(rb"(?:[0-9\[]m|\\[nrt]|%[0-9a-f]{2}|\\u[0-9a-f]{4})\Z")
_NUMBERING = re.compile(rb"[0-9]+|(?=\[)")


class _Thing(NamedTuple):
    """What has one alias, however it is spelt."""

    kind: str
    identity: str


class _Replacement(NamedTuple):
    """What to do where a phrase is found. Of the phrase, so many bytes at each end are only context."""

    thing: _Thing
    before: int = 0
    after: int = 0
    is_part: bool = False  # It is replaced inside a longer word too.


class Scrubber:
    """Give all the text to `learn` before any to `scrub`.

    The `spared` words mean something to whoever reads the result. `host_ending` gives what a host's alias must end in.
    """

    def __init__(self, spared: Collection[str] = (), host_ending: Callable[[str], str] = lambda host: "") -> None:
        self._spared, self._host_ending = spared, host_ending
        self._search = Search(TELLTALES)
        self._entries: dict[bytes, _Replacement] = {}  # By the phrase, with ASCII in lower case.
        self._aliases: dict[_Thing, bytes] = {}
        self._counts: Counter[str] = Counter()

    @property
    def counts(self) -> dict[str, int]:
        """How many different words of each kind were replaced."""
        return {**self._counts, "address": self._counts["address"]}

    def learn(self, text: str) -> None:
        for mention in self._search.new_mentions(text):
            self.add(mention)

    def learn_this_machine(self) -> None:
        """Whoever shares the evidence has usually run the job."""
        self.add(Mention("host", socket.gethostname()))
        with contextlib.suppress(OSError, KeyError):  # A container's user may have no name.
            self.add(Mention("user", getpass.getuser()))
        for mention in own_secrets():
            self.add(mention)

    def add(self, mention: Mention) -> None:
        """A `name` is one that the user gives, and is replaced however common it is."""
        kind, word = mention.kind, mention.word
        if kind in ("name", "email", "address", "mac", "id") or (kind == "secret" and is_distinctive(word)):
            self._everywhere(word, _Thing(kind, word.lower()))
        elif kind == "secret" or (kind == "folder" and not is_common(word)):
            self._in_place(mention, word.lower())
        elif kind == "hosts":
            self._add_numbered_hosts(mention)
        elif names := spellings(kind, word):
            for name in names:
                if self._is_ordinary(name):
                    self._in_place(mention, names[-1])
                else:
                    self._everywhere(name, _Thing(kind, names[-1]))
            if kind == "host" and len(stem := names[-1].rstrip("0123456789")) >= _SHORTEST_STEM and stem != names[-1]:
                self._add_numbered_hosts(Mention("hosts", stem))

    def scrub(self, text: str) -> str:
        """Lines stay where they were, so that quotes keep their numbers."""
        data, at = _encoded(text), 0
        pieces: list[bytes] = []
        for start, end, thing in self._found_in(data.lower()):
            if start >= at:
                pieces += (data[at:start], self._aliases.get(thing) or self._new_alias(thing))
            at = end
        return b"".join([*pieces, data[at:]]).decode(errors="surrogateescape") if pieces else text

    def _is_ordinary(self, name: str) -> bool:
        return len(name) < _SHORTEST or name in self._spared

    def _add_numbered_hosts(self, mention: Mention) -> None:
        """Where there is a falcon7, a falcon8 is a host too."""
        stem = mention.word.lower()
        if not (is_common(stem.rstrip("-_.0")) or stem.rstrip("-_.0") in self._spared):
            self._everywhere(stem, _Thing("hosts", stem))
        elif mention.before:
            self._in_place(mention, stem)

    def _everywhere(self, word: str, thing: _Thing) -> None:
        is_part = thing.kind in ("secret", "mac") or (thing.kind == "user" and len(word) >= _LONG_NAME)
        entry = _Replacement(thing, is_part=is_part)
        if self._entries.get(_encoded(word).lower()) != entry:
            forms = {word} if word.isascii() else {word, word.upper(), word.title()}
            for form in forms:
                for spelling in {form, json.dumps(form)[1:-1], quote(_encoded(form), safe="")}:
                    self._enter(spelling, entry)

    def _in_place(self, mention: Mention, identity: str) -> None:
        kind, word, before, after = mention
        after = "" if kind == "folder" else after  # Its parents are enough, and its children are without number.
        if before or after:
            entry = _Replacement(_Thing(kind, identity), len(_encoded(before)), len(_encoded(after)))
            self._enter(before + word + after, entry)

    def _enter(self, phrase: str, entry: _Replacement) -> None:
        key = _encoded(phrase).lower()
        if key not in self._entries or _KINDS.index(entry.thing.kind) < _KINDS.index(self._entries[key].thing.kind):
            self._entries[key] = entry

    @cached_property
    def _phrases(self) -> Phrases[_Replacement]:
        return Phrases(self._entries)

    def _found_in(self, data: bytes) -> Iterator[tuple[int, int, _Thing]]:
        """In order, each reaching further than the last. Of those that start together, the longest is first."""
        matches = [(start + one.before, one.after - end, one) for start, end, one in self._phrases.find(data)]
        matches.sort()
        data += b" "  # So each word has a byte after it, and the first one a byte at -1.
        reached = 0
        for start, negative_end, entry in matches:
            if (end := -negative_end) < reached:
                continue
            thing = entry.thing
            if thing.kind == "hosts":
                if not (number := _NUMBERING.match(data, end)):
                    continue
                end = number.end()
                thing = _Thing("host", thing.identity + number[0].decode()) if number[0] else thing
            stands_alone = data[end] not in _ALPHANUMERIC and (
                data[start - 1] not in _ALPHANUMERIC or _ESCAPE.search(data, max(0, start - 6), start)
            )
            if end > reached and (stands_alone or entry.is_part):
                reached = end
                yield start, end, thing

    def _new_alias(self, thing: _Thing) -> bytes:
        kind, identity = thing
        label = "host" if kind == "hosts" else kind
        self._counts[label] += 1
        alias = disguise(identity) if kind == "address" else f"{label}-{self._counts[label]}"
        alias += "@example.org" if kind == "email" else self._host_ending(identity) if kind == "host" else ""
        return self._aliases.setdefault(thing, alias.encode())


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
