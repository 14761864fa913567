"""The lines of private_lines.txt, each with its sort and its private words."""

import re
from pathlib import Path
from typing import NamedTuple


class Example(NamedTuple):
    sort: str
    text: str
    words: list[str]

    def left_in(self, text):
        return [word for word in self.words if word.lower() in text.lower()]


def _examples():
    for section in Path(__file__).with_name("private_lines.txt").read_text(encoding="utf-8").split("\n\n# ")[1:]:
        sort, *lines = section.splitlines()
        for line in lines:
            text = line.translate({ord("⏎"): "\n", ord("␛"): "\x1b", ord("«"): None, ord("»"): None})
            yield Example(sort, text, re.findall("«(.*?)»", line))


EXAMPLES = list(_examples())
SECRETS = [example for example in EXAMPLES if example.sort == "secret"]
