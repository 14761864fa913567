"""What the detectors read in a text, and so what an alias must not change."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from faultbox import detect
from faultbox.bundle.layout import EVIDENCE, INJECTIONS, RECORD, SCENARIO
from faultbox.bundle.records import Record
from faultbox.detect.dialects import dialects
from faultbox.detect.timelines.writers import LATER_NODE
from faultbox.model.evidence import Node
from faultbox.model.pods import Pod
from faultbox.plumbing.errors import InputError
from faultbox.scenario.reference import json_schema


def telling_words() -> set[str]:
    """A host that is named after a word of an error message, or of a bundle's format, must not take that word along."""
    patterns = [source for rule in detect.load_rules() for source in (*rule.spec.patterns, *rule.spec.unless)]
    for dialect in dialects().values():
        patterns += [*dialect.signs, *dialect.prefixes, *(one for some in dialect.says.values() for one in some)]
    messages = re.sub(r"\\.|\(\?P<\w+>", " ", " ".join(patterns))
    formats = [
        EVIDENCE,
        SCENARIO,
        RECORD,
        INJECTIONS,
        json_schema(),
        msgspec.json.schema_components([Node, Pod, Record]),
    ]
    return set(re.findall(r"[a-z][a-z0-9_]+", f"{messages} {formats}".lower()))


def host_ending(host: str) -> str:
    """A name tells whether its host can be the job's first. A line's prefix is a host only if it ends in a digit."""
    if LATER_NODE.search(host):
        return ""
    return "-0" if host[-1].isdigit() else "-a"


def conclusions(paths: Sequence[Path]) -> list[tuple[str, str, list[int], list[int]]]:
    with contextlib.suppress(InputError):
        return sorted((one.kind, one.role, one.ranks, one.nodes) for one in detect.diagnose(paths).findings)
    return []
