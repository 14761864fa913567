"""Options that several commands share."""

import functools
import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from faultbox.model.choices import CollectivesChoice, EvidenceShown, MatchMode
from faultbox.model.gpu_names import MOST_RANKS_ON_NCCL
from faultbox.model.job import Backend
from faultbox.plumbing.outputs import HTML, JUNIT, SealedFormat

if TYPE_CHECKING:
    from faultbox.grading.grader import Grader
    from faultbox.runner import Options


class Format(str, Enum):
    text = "text"
    json = "json"


def _checked_as(report: SealedFormat) -> Callable[[Path | None], Path | None]:
    """A file in the way is refused before the work, whose result would else be lost."""

    def checked(path: Path | None) -> Path | None:
        if path is not None:
            report.check(path)
        return path

    return checked


FormatOption = Annotated[Format, typer.Option("--format", help="With json, standard output holds JSON alone.")]
RulesOption = Annotated[
    list[Path] | None,
    typer.Option("--rules", metavar="DIR", help="Add these rules to the built-in ones, or override them by id."),
]
JunitOption = Annotated[
    Path | None,
    typer.Option("--junit", metavar="FILE", dir_okay=False, callback=_checked_as(JUNIT), help="Also write JUnit XML."),
]
HtmlOption = Annotated[
    Path | None,
    typer.Option(
        "--html",
        metavar="FILE",
        dir_okay=False,
        callback=_checked_as(HTML),
        help="Also write one self-contained page.",
    ),
]
OutOption = Annotated[
    Path | None,
    typer.Option("--out", metavar="DIR", help="Where results go. Default: a new folder under ./faultbox-results."),
]
CollectivesOption = Annotated[
    CollectivesChoice | None,
    typer.Option(
        "--collectives",
        help=f"Whose code carries them on simulated GPUs. Default: nccl once built, up to {MOST_RANKS_ON_NCCL} ranks.",
    ),
]
PythonOption = Annotated[
    str | None, typer.Option("--python", metavar="PATH", help="Run jobs under this interpreter and its torch.")
]
SelectOption = Annotated[
    str | None, typer.Option("-k", metavar="WORDS", help="Only names that contain this. Takes and, or, not.")
]
ExplainOption = Annotated[
    bool, typer.Option("--explain", help="Print the processes and the links, from each cause to its consequences.")
]


@dataclass(frozen=True)
class Running:
    """Where and how jobs run."""

    runtime: Annotated[
        str, typer.Option(metavar="NAME", help="What a node is. `faultbox doctor` lists them, and what `auto` takes.")
    ] = "auto"
    backend: Annotated[Backend, typer.Option(help="Decides for scenarios that say `auto`.")] = "auto"
    python: PythonOption = None
    jobs: Annotated[
        int | None,
        typer.Option(
            "--jobs", "-j", min=1, metavar="N", help="Scenarios at once. Default: from cores, memory and GPUs."
        ),
    ] = None
    cold: Annotated[bool, typer.Option("--cold", help="Start every job afresh, instead of forking it.")] = False
    out: OutOption = None

    def options(self) -> "Options":
        from faultbox.runner import Options, default_out

        given: dict[str, Any] = vars(self) | {"out": self.out or default_out()}
        return Options(**given)


@dataclass(frozen=True)
class Judging:
    """Which detector is judged, on what evidence, and by what."""

    rules: RulesOption = None
    detector: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="Judge this detector, given the evidence, instead.")
    ] = None
    detector_timeout: Annotated[
        float, typer.Option(min=0.1, metavar="SECONDS", help="How long it may take for one bundle.")
    ] = 30
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="YAML that maps that detector's labels to kinds.")
    ] = None
    match: Annotated[
        MatchMode, typer.Option(help="Judge by all that is expected, by kinds alone, or by culprits alone.")
    ] = "all"
    evidence: Annotated[
        EvidenceShown, typer.Option(help="Give detectors everything, only the logs, or one log as from `srun --label`.")
    ] = "all"

    def grader(self) -> "Grader":
        from faultbox.grading.grader import Grader

        return Grader(self.rules or (), self.detector, self.match, self.evidence, self.labels, self.detector_timeout)

    @property
    def scored_by(self) -> MatchMode | None:
        """A scorecard is shown for anything but the built-in detectors with all the evidence, judged in full."""
        return None if (self.detector, self.match, self.evidence) == (None, "all", "all") else self.match


@dataclass(frozen=True)
class Demands:
    """What a suite is held to, beyond each scenario's `expect`."""

    baseline: Annotated[
        Path | None, typer.Option(metavar="OLD.json", help="Show what changed since this output of --format json.")
    ] = None
    require: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=VALUE", help="Exit 3 unless every result has this, as in gpu_mode=real."),
    ] = None
    strict: Annotated[bool, typer.Option("--strict", help="Exit 3 if any scenario is skipped.")] = False


@dataclass(frozen=True)
class Reporting:
    output: FormatOption = Format.text
    junit: JunitOption = None
    html: HtmlOption = None
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Show the findings of passing scenarios in full.")
    ] = False


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take one of the classes above as a parameter. Typer is shown its fields instead."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: one.annotation for name, one in own.items() if is_dataclass(one.annotation)}

    @functools.wraps(command)
    def regrouping(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    listed = (inspect.signature(groups[name]).parameters.values() if name in groups else [own[name]] for name in own)
    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for some in listed for parameter in some]
    regrouping.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    return regrouping


def emit_json(value: object) -> None:
    """Print JSON without secrets. It is ASCII alone, so that nothing quoted from a log can drive the terminal."""
    from faultbox.privacy.masking import masked_document

    print(json.dumps(masked_document(msgspec.to_builtins(value)), indent=2))
