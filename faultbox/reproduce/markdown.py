"""A short account of a reproduction, to paste into the issue."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from faultbox.plumbing.text import printable
from faultbox.privacy.scrubber import Scrubber
from faultbox.reproduce.answer import Reproduction, TriedScenario
from faultbox.scenario import Scenario
from faultbox.scenario.writing import as_yaml

_LONGEST_LINE = 300


def markdown(reproduction: Reproduction, best: TriedScenario, path: Path, scenario: Scenario, is_ours: bool) -> str:
    """A script is quoted only if it `is_ours`. The user's own is taken to lie beside the pasted scenario."""
    text = as_yaml(replace(scenario, job=structs.replace(scenario.job, folder=None)))
    versions = best.result.versions if best.result else {}
    stack = ", ".join(f"{name} {versions[name]}" for name in ("torch", "nccl") if name in versions)
    pairs = [(pair.report.text, pair.run.text) for pair in best.key_lines[:1]]
    scrubber = Scrubber()
    scrubber.learn("\n".join([text, *(line for pair in pairs for line in pair)]))
    fence = _longer_than_any_in(text, least=3)
    beside = ", beside its script" if scenario.job.is_users_own else ""
    lines = [
        f"**Reproduced by {best.match}** with faultbox, on {best.result.stack if best.result else ''} ({stack}).",
        reproduction.summary,
        "",
        f"{fence}yaml",
        scrubber.scrub(text).rstrip(),
        fence,
        "",
        f"Save that as `{path.name}`{beside}, and run `faultbox run {shlex.quote(path.name)}`.",
    ]
    if scenario.script and is_ours:
        lines += ["", f"`{scenario.script.name}`:", "", "```python", scenario.script.read_text().rstrip(), "```"]
    for pair in pairs:
        cells = " | ".join(_code(scrubber.scrub(line)) for line in pair)
        lines += ["", "| In the report | In the run |", "|---|---|", f"| {cells} |"]
    return "\n".join(lines) + "\n"


def _code(line: str) -> str:
    text = printable(" ".join(line.split())[:_LONGEST_LINE]).replace("\\|", "\\ |").replace("|", "\\|")
    ticks = _longer_than_any_in(text, least=1)
    return f"{ticks} {text} {ticks}"


def _longer_than_any_in(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
