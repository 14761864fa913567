"""The result of `faultbox reproduce`, as `--format json` prints it."""

from typing import Literal

from msgspec import Struct

from faultbox.bundle.records import Result
from faultbox.model.findings import Finding, Quote

Likeness = Literal["cause", "symptom", "illustration", "none"]  # The best comes first.


class ReportFact(Struct, frozen=True):
    """Something that the report says about its job. `line` is 0 where no one line says it."""

    name: str
    value: int | str
    line: int = 0


class KeyLine(Struct, frozen=True):
    """A line that the report's finding rests on, and the most similar one that the run's finding rests on."""

    report: Quote
    run: Quote


class TriedScenario(Struct, kw_only=True):
    """One scenario that was written for the report, and how near its run came."""

    scenario: str  # The file's path.
    description: str
    match: Likeness = "none"
    falls_short: str = ""  # Why it is only an illustration.
    differences: list[str] = []
    tell_apart: str = ""  # The evidence that would show this cause, and not another candidate's, in the real job.
    key_lines: list[KeyLine] = []
    result: Result | None = None  # None if it was not run.


class Reproduction(Struct, kw_only=True):
    version: int = 1
    reproduced: bool = False
    match: Likeness = "none"  # The best of the candidates'.
    summary: str = ""
    interrupted: bool = False  # Some runs were cut short, or never began.
    guess: bool = False  # The report's diagnosis has low confidence.
    ask: str = ""  # What the reporter could add.
    requirements: list[str] = []  # With --install.
    shrunk: str | None = None  # The paths of a smaller scenario that reproduces it too, and of a summary to paste.
    markdown: str | None = None
    findings: list[Finding] = []  # The report's.
    read: list[ReportFact] = []
    candidates: list[TriedScenario] = []
    problems: list[str] = []  # Parts of the report that could not be read.
