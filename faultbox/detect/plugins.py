"""Detectors that other packages add through the entry-point group `faultbox.detectors`."""

from collections.abc import Sequence
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

import msgspec

from faultbox.model.findings import Finding
from faultbox.model.kinds import is_kind

GROUP = "faultbox.detectors"
PROBLEM_PREFIX = "detector "


def run_plugins(paths: Sequence[Path]) -> tuple[list[Finding], list[str]]:
    """Their findings, and a problem for each that broke. One broken plugin does not hide the other findings."""
    findings, problems = [], []
    for plugin in installed():
        who = f"{PROBLEM_PREFIX}{plugin.name!r}"
        try:
            found = msgspec.convert(msgspec.to_builtins(list(plugin.load()(paths))), list[Finding])
        except Exception as error:
            problems.append(f"{who} failed: {type(error).__name__}: {error}")
            continue
        for finding in found:
            if is_kind(finding.kind):
                findings.append(msgspec.structs.replace(finding, rule=finding.rule or plugin.name))
            else:
                problems.append(f"{who} gave the unknown kind {finding.kind!r}; write team/kind")
    return findings, problems


@cache
def installed() -> list[EntryPoint]:
    return sorted(entry_points(group=GROUP), key=lambda plugin: plugin.name)
