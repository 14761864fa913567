"""A short account of a reproduction, to paste into the issue."""

import json
import re
import shlex
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from faultbox.plumbing.text import printable
from faultbox.privacy.masking import masked
from faultbox.privacy.scrubber import Scrubber
from faultbox.privacy.search import Mention
from faultbox.reproduce.answer import Reproduction, TriedScenario
from faultbox.scenario import Scenario
from faultbox.scenario.reference import json_schema
from faultbox.scenario.writing import as_yaml

_LONGEST_LINE = 300


def markdown(
    reproduction: Reproduction,
    best: TriedScenario,
    path: Path,
    scenario: Scenario,
    private: Iterable[Mention],
    is_ours: bool,
) -> str:
    """It holds nothing that the report shows to be `private`.

    A script is quoted only if it `is_ours`. The user's own is taken to lie beside the pasted scenario.
    """
    text = as_yaml(replace(scenario, job=structs.replace(scenario.job, folder=None)))
    versions = best.result.versions if best.result else {}
    stack = ", ".join(f"{name} {versions[name]}" for name in ("torch", "nccl") if name in versions)
    pairs = [(pair.report.text, pair.run.text) for pair in best.key_lines[:1]]
    scrubber = _acquainted(private, [text, reproduction.summary, *(line for pair in pairs for line in pair)])

    def public(text: str) -> str:
        return masked(scrubber.scrub(text))  # Masking also knows a secret by its start, in a line that was cut.

    fence = _longer_than_any_in(text, least=3)
    name = scrubber.scrub(path.name)
    beside = ", beside its script" if scenario.job.is_users_own else ""
    lines = [
        f"**Reproduced by {best.match}** with faultbox, on {best.result.stack if best.result else ''} ({stack}).",
        public(reproduction.summary),
        "",
        f"{fence}yaml",
        scrubber.scrub(text).rstrip(),
        fence,
        "",
        f"Save that as `{name}`{beside}, and run `faultbox run {shlex.quote(name)}`.",
    ]
    if scenario.script and is_ours:
        lines += ["", f"`{scenario.script.name}`:", "", "```python", scenario.script.read_text().rstrip(), "```"]
    for pair in pairs:
        cells = " | ".join(_code(public(line)) for line in pair)
        lines += ["", "| In the report | In the run |", "|---|---|", f"| {cells} |"]
    return "\n".join(lines) + "\n"


def _acquainted(private: Iterable[Mention], texts: list[str]) -> Scrubber:
    """The words of the scenario format are spared, so that the pasted scenario runs though a job was named `ddp`."""
    scrubber = Scrubber(spared=set(re.findall(r"[a-z][\w-]+", json.dumps(json_schema()))))
    for mention in private:
        scrubber.add(mention)
    scrubber.learn("\n".join(texts))
    scrubber.learn_this_machine()
    return scrubber


def _code(line: str) -> str:
    text = printable(" ".join(line.split())[:_LONGEST_LINE]).replace("\\|", "\\ |").replace("|", "\\|")
    ticks = _longer_than_any_in(text, least=1)
    return f"{ticks} {text} {ticks}"


def _longer_than_any_in(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
