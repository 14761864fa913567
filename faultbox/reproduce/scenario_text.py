"""A draft as a short YAML file, with a comment on where each value comes from."""

import sys
import textwrap
from collections.abc import Iterator
from typing import Any

import yaml

from faultbox.reproduce.draft import Draft, Noted, read
from faultbox.reproduce.layout import read_at
from faultbox.scenario.document import VERSION

WIDTH = 110
COMMENT_COLUMN = 34
_HEADER = 'Written by `faultbox reproduce`. What is "read" comes from the report, and what is "assumed" does not.'
_IN_THE_JOB = ("nodes", "ranks per node", "world size", "backend", "op", "sequence number")


def scenario_text(draft: Draft, backend: str, *, insist_on_nccl: bool) -> str:
    """`backend` is the user's choice. With `insist_on_nccl`, a report on NCCL gets it even if it must be simulated."""
    case = draft.case
    job = dict(draft.job)
    job.setdefault("backend", _backend(draft, backend, insist_on_nccl))
    if variables := {name: read(clue) for name, clue in case.variables.items()} | draft.env:
        job["env"] = variables
    if case.installs and case.requirements:
        job["requirements"] = Noted(case.requirements, "read")
    scenario = {"version": VERSION, "description": draft.description, "job": job, "faults": draft.faults}
    context = [
        f"#   {reading.name}: {reading.value}" + (f" (line {reading.line})" if reading.line else "")
        for reading in case.readings()
        if reading.name not in (*_IN_THE_JOB, *case.variables)
    ]
    paragraphs = [
        _HEADER,
        f"The report shows {case.cause.kind}, but not why the job stopped. This is one guess." if draft.guesses else "",
        f"To tell it apart: {draft.tell_apart}" if draft.tell_apart else "",
        "Also read:" if context else "",
    ]
    lines = [f"# {line}" for text in paragraphs for line in textwrap.wrap(text, WIDTH, break_on_hyphens=False)]
    lines += context
    if case.requirements and not case.installs:
        lines.append(f"# With --install, the job would have `requirements: {_flow(case.requirements)}`.")
    lines += _block({key: value for key, value in scenario.items() if value})
    lines += [
        "expect:" if draft.expectations else "expect: []",
        *(f"  - {_flow(expected)}" for expected in draft.expectations),
    ]
    return "\n".join(lines) + "\n"


def _backend(draft: Draft, chosen: str, insist_on_nccl: bool) -> Noted:
    clue = draft.case.clues.backend
    if chosen != "auto":
        return Noted(chosen, "chosen with --backend")
    if draft.needs_cuda:
        return Noted("nccl", read_at(clue) if clue and clue.value == "nccl" else "assumed: this fault needs CUDA")
    if clue is None:
        return Noted("auto", "assumed")
    if clue.value == "gloo" or insist_on_nccl:
        return read(clue)
    return Noted("auto", f"{read_at(clue)}: nccl, which auto takes where it can")


def _block(mapping: dict[str, Any], indent: str = "") -> Iterator[str]:
    for key, value in mapping.items():
        if isinstance(value, dict):
            yield f"{indent}{key}:"
            yield from _block(value, indent + "  ")
        elif isinstance(value, list):
            yield f"{indent}{key}:"
            for item in value:
                first, *rest = _block(item, indent + "    ")
                yield from (f"{indent}  - {first.lstrip()}", *rest)
        elif isinstance(value, Noted):
            yield f"{f'{indent}{key}: {_flow(value.value)}':{COMMENT_COLUMN}}  # {value.note}"
        else:
            yield f"{indent}{key}: {_flow(value)}"


def _flow(value: Any) -> str:
    """One line of YAML, quoted wherever the text could be taken for something else."""
    text = yaml.safe_dump(value, default_flow_style=True, sort_keys=False, width=sys.maxsize)
    return text.removesuffix("...\n").strip()
