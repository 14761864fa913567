"""Options that several commands share."""

import json
from collections.abc import Callable
from enum import Enum
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from faultbox.model.gpu_names import MOST_RANKS_ON_NCCL
from faultbox.plumbing.outputs import HTML, JUNIT, SealedFormat


class Format(str, Enum):
    text = "text"
    json = "json"


class BackendName(str, Enum):
    auto = "auto"
    nccl = "nccl"
    gloo = "gloo"


class CollectivesName(str, Enum):
    nccl = "nccl"
    stand_in = "stand-in"


class Match(str, Enum):
    all = "all"
    kind = "kind"
    culprit = "culprit"


class Evidence(str, Enum):
    all = "all"
    logs = "logs"
    merged_log = "merged-log"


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
RuntimeNameOption = Annotated[
    str,
    typer.Option(
        "--runtime", metavar="NAME", help="What a node is. `faultbox doctor` lists them, and what `auto` takes."
    ),
]
BackendOption = Annotated[BackendName, typer.Option("--backend", help="Decides for scenarios that say `auto`.")]
CollectivesOption = Annotated[
    CollectivesName | None,
    typer.Option(
        "--collectives",
        help=f"Whose code carries them on simulated GPUs. Default: nccl once built, up to {MOST_RANKS_ON_NCCL} ranks.",
    ),
]
JobsOption = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, metavar="N", help="Scenarios at once. Default: from cores, memory and GPUs."),
]
ColdOption = Annotated[bool, typer.Option("--cold", help="Start every job afresh, instead of forking it.")]
PythonOption = Annotated[
    str | None, typer.Option("--python", metavar="PATH", help="Run jobs under this interpreter and its torch.")
]
DetectorOption = Annotated[
    str | None,
    typer.Option("--detector", metavar="COMMAND", help="Judge this detector, given the evidence, instead."),
]
DetectorTimeoutOption = Annotated[
    float, typer.Option("--detector-timeout", min=0.1, metavar="SECONDS", help="How long it may take for one bundle.")
]
LabelsOption = Annotated[
    Path | None, typer.Option("--labels", metavar="FILE", help="YAML that maps that detector's labels to kinds.")
]
MatchOption = Annotated[
    Match, typer.Option("--match", help="Judge by all that is expected, by kinds alone, or by culprits alone.")
]
EvidenceOption = Annotated[
    Evidence,
    typer.Option("--evidence", help="Give detectors everything, only the logs, or one log as from `srun --label`."),
]
BaselineOption = Annotated[
    Path | None,
    typer.Option("--baseline", metavar="OLD.json", help="Show what changed since this output of --format json."),
]
RequireOption = Annotated[
    list[str] | None,
    typer.Option("--require", metavar="FIELD=VALUE", help="Exit 3 unless every result has this, as in gpu_mode=real."),
]
StrictOption = Annotated[bool, typer.Option("--strict", help="Exit 3 if any scenario is skipped.")]
SelectOption = Annotated[
    str | None, typer.Option("-k", metavar="WORDS", help="Only names that contain this. Takes and, or, not.")
]
ExplainOption = Annotated[
    bool, typer.Option("--explain", help="Print the processes and the links, from each cause to its consequences.")
]
VerboseOption = Annotated[bool, typer.Option("--verbose", "-v", help="Show the findings of passing scenarios in full.")]


def emit_json(value: object) -> None:
    """Print JSON without secrets. It is ASCII alone, so that nothing quoted from a log can drive the terminal."""
    from faultbox.privacy.masking import masked_document

    print(json.dumps(masked_document(msgspec.to_builtins(value)), indent=2))
