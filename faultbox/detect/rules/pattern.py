"""A rule's regular expression, and the plain words that let most logs skip it."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import re2

MIN_KEYWORD = 4

# One token of RE2's syntax: a group's opening, a class, an escape, a counted repeat, or a single character.
_TOKEN = re.compile(
    r"\(\?P?<\w+>|\(\?[a-zA-Z-]*[:)]|"
    r"\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\]|\\[pPx]\{[^}]*\}|\\x..|\\[pP].|\\\d+|\\.|\{\d+,?\d*\}|.",
    re.DOTALL,
)
_OPTIONS = re2.Options()
_OPTIONS.log_errors = False


class Pattern:
    """RE2 syntax, so matching takes linear time. A message also matches where a terminal has wrapped it.

    Every match holds one of `keywords`, with ASCII in lower case. Compiling waits until a log has one of them.
    """

    def __init__(self, source: str) -> None:
        self.source = source

    @cached_property
    def keywords(self) -> tuple[str, ...]:
        words = _required(iter(_TOKEN.findall(self.source)))
        return tuple(word.encode(errors="replace").lower().decode() for word in words)

    @cached_property
    def letters(self) -> tuple[str, ...]:
        return tuple(map(letters_of, self.keywords))

    @cached_property
    def compiled(self) -> Any:
        pieces = ["(?m)"]
        for previous, token in pairwise(["(", *_TOKEN.findall(self.source)]):
            if _is_literal(previous) and _is_literal(token) and " " not in (previous, token):
                pieces.append(r"\n?")
            pieces.append(r"\s" if token == " " else token)
        return re2.compile("".join(pieces), _OPTIONS)

    def may_match(self, letters: str) -> bool:
        """A quick test of a text's `letters_of`, which saves compiling."""
        return any(map(letters.__contains__, self.letters))

    def flaw(self, *, needs_keyword: bool) -> str | None:
        """Why this pattern cannot be used, if it cannot."""
        try:
            self.compiled  # noqa: B018
        except re2.error as error:
            reason = error.args[0].decode(errors="replace").replace(r"\n?", "")
            return f"not a valid RE2 pattern ({reason}); RE2 has no look-around and no back-references"
        if needs_keyword and min(map(len, self.keywords)) < MIN_KEYWORD:
            return (
                f"every match of a pattern must hold {MIN_KEYWORD} plain characters in a row, "
                "since large logs are searched by those; add a word of the message"
            )
        return None


def letters_of(text: str) -> str:
    """The form in which keywords are looked for, so that neither case nor a line break hides one."""
    return text.replace(" ", "").replace("\n", "").lower()


def _required(tokens: Iterator[str]) -> tuple[str, ...]:
    """Words of which every match holds one, chosen to be long. Reads up to the end of the current group."""
    keywords: list[str] = []
    choices: list[tuple[str, ...]] = [("",)]
    run = ""
    for token in chain(tokens, ")"):
        if _is_literal(token):
            run += token[-1]
            continue
        if token[0] in "?*{":  # What came before it is optional.
            choices, run = choices if run else [*choices[:-1], ("",)], run[:-1]
        choices.append((run,))
        run = ""
        if token[0] == "(" and token[-1] != ")":
            choices.append(_required(tokens))
        elif token in "|)":
            keywords += max(choices, key=lambda words: min(map(len, words)))
            choices = [("",)]
            if token == ")":
                break
        else:
            choices.append(("",))
    return tuple(keywords)


def _is_literal(token: str) -> bool:
    if len(token) == 2 and token[0] == "\\":
        return not token[1].isalnum()
    return len(token) == 1 and token not in ".^$?*+(){|"
