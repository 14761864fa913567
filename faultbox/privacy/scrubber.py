"""Replace who and where, and what is secret, with the same alias each time.

A name is learnt wherever its context gives it away, as in /home/NAME. It is then replaced wherever it stands.
"""

import re
from collections import Counter
from functools import cached_property

from faultbox.privacy.addresses import IPV4, IPV6, disguise
from faultbox.privacy.paths import PATH, private_folders
from faultbox.privacy.recogniser import PATTERNS, private_words, spellings

_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@(?:[A-Za-z0-9-]{1,63}\.){1,6}[A-Za-z]{2,20}(?![\w:])")
_MAC = re.compile(r"(?<![\w:])(?:[0-9a-fA-F]{2}:){5}[0-9a-fA-F]{2}(?![\w:])")
_CUDA_PACKAGE = re.compile(r"(?m)^(?:nvidia-|libcu)[\w-]{1,40} +\Z")  # Their versions have four parts.
_PRIVATE_KEY = re.compile(r"(?<=PRIVATE KEY-----)(?:[A-Za-z0-9+/=\s\\]){16,20000}")
_DISTINCTIVE = 8  # A shorter secret, such as 1234, is replaced only where it is given as one.


class Scrubber:
    """Give all the text to `learn` before any to `scrub`."""

    def __init__(self) -> None:
        self._aliases: dict[str, str] = {}
        self._folders: dict[str, str] = {}
        self._addresses: set[str] = set()
        self._numbers: Counter[str] = Counter()
        self._replaced: dict[str, str] = {}  # The kind of each alias that was used.

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(self._replaced.values()), address=len(self._addresses))

    def add(self, kind: str, name: str) -> None:
        if kind == "secret" and len(name) < _DISTINCTIVE:
            return
        names = [name] if kind == "secret" else spellings(kind, name)
        if names:
            alias = self._alias(kind, names[-1])
            self._aliases.update({one: self._aliases.get(one, alias) for one in names})

    def add_word(self, word: str) -> None:
        """One that the user names is replaced however common it is."""
        self._alias("name", word.lower())

    def learn(self, text: str) -> None:
        for kind, name in private_words(text):
            self.add(kind, name)

    def scrub(self, text: str) -> str:
        """Lines stay where they were, so that quotes keep their numbers."""
        text = _PRIVATE_KEY.sub(lambda key: re.sub(r"[^\r\n]+", "...", key[0]), text)
        for pattern in PATTERNS["secret"]:
            text = pattern.sub(self._hide_secret, text)
        text = _EMAIL.sub(lambda found: self._use("email", found[0].lower()) + "@example.org", text)
        text = _MAC.sub(lambda found: self._use("mac", found[0].lower()), text)
        for pattern in (IPV6, IPV4):
            text = pattern.sub(self._hide_address, text)
        return self._known.sub(self._hide_name, PATH.sub(self._hide_folders, text))

    @cached_property
    def _known(self) -> re.Pattern[str]:
        """Any learnt name as a whole word, with a domain if one follows it."""
        names = "|".join(map(re.escape, sorted(self._aliases, key=len, reverse=True))) or "(?!)"
        # After a colour code or an escaped newline, a word starts although a letter comes before it.
        start = r"(?:(?<![A-Za-z0-9])|(?<=[0-9\[]m)|(?<=\\[nt]))"
        domain = r"(?:(?:\.[a-z][\w-]{0,62}){1,8}?\.(?:com|org|net|edu|gov|io|ai|cloud|local|[a-z]{2}(?<!py)(?<!gz)))?"
        return re.compile(rf"{start}({names}){domain}(?![A-Za-z0-9])", re.IGNORECASE)

    def _alias(self, kind: str, name: str) -> str:
        if name not in self._aliases:
            self._numbers[kind] += 1
            self._aliases[name] = f"{kind}-{self._numbers[kind]}"
        return self._aliases[name]

    def _use(self, kind: str, name: str) -> str:
        alias = self._alias(kind, name)
        self._replaced[alias] = alias.partition("-")[0]
        return alias

    def _hide_name(self, found: re.Match[str]) -> str:
        name = found[1] if found[1] in self._aliases else found[1].lower()
        return self._use("", name) if name in self._aliases else found[0]

    def _hide_folders(self, found: re.Match[str]) -> str:
        """Those that may be a user's name, but may as well be a word of the log, are replaced only in paths."""
        parts = found[0].split("/")
        for place, _ in private_folders(found[0]):
            name = parts[place].lower()
            if name not in self._aliases and name not in self._replaced and spellings("user", name):
                parts[place] = self._folders.setdefault(name, f"folder-{len(self._folders) + 1}")
                self._replaced[parts[place]] = "folder"
        return "/".join(parts)

    def _hide_secret(self, found: re.Match[str]) -> str:
        before, after = found.string[found.start() : found.start(1)], found.string[found.end(1) : found.end()]
        return found[0] if found[1] in self._replaced else before + self._use("secret", found[1]) + after

    def _hide_address(self, found: re.Match[str]) -> str:
        if _CUDA_PACKAGE.search(found.string, max(0, found.start() - 100), found.start()):
            return found[0]
        if (alias := disguise(found[0])) != found[0]:
            self._addresses.add(found[0])
        return alias
