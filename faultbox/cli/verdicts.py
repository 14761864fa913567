"""What `run` and `replay` share: the output in every format, and the exit code."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from rich.console import Console
from rich.text import Text

from faultbox.bundle.records import Result
from faultbox.cli.options import Demands, Format, Reporting, emit_json
from faultbox.grading.baseline import changes, read_baseline
from faultbox.grading.scorecard import scorecard
from faultbox.model.choices import MatchMode
from faultbox.model.job import as_text
from faultbox.plumbing.errors import InputError, did_you_mean
from faultbox.privacy.masking import for_reader, notice_folder
from faultbox.report.junit import JunitCase, write_junit
from faultbox.report.results import print_scorecard, result_lines, totals_line


@dataclass(frozen=True)
class Requirement:
    """`gpu_mode=real`, `gpu_mode=real,shared` or `versions.torch=2.14.1`."""

    field: str
    values: list[str]

    @classmethod
    def parse(cls, text: str) -> "Requirement":
        name, equals, values = text.partition("=")
        if not equals or not values:
            raise InputError(f"--require {text}: write FIELD=VALUE, as in gpu_mode=real")
        if (top := name.partition(".")[0]) not in Result.__struct_fields__:
            raise InputError(f"--require: a result has no {top!r}; {did_you_mean(top, Result.__struct_fields__)}")
        return cls(name, values.split(","))

    def unmet_by(self, result: Result) -> str | None:
        value: Any = msgspec.to_builtins(result)
        for key in self.field.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if value is None and result.verdict == "skip":
            return None  # That is for --strict.
        text = as_text(value)
        if {text, text.partition("+")[0]} & {
            value.lower() if value in ("True", "False") else value for value in self.values
        }:
            return None
        return f"{result.name} has {self.field}={text}, and {' or '.join(self.values)} is required"


@dataclass
class Verdicts:
    """Shows each result as it comes. Everything that can be refused is refused on construction."""

    reporting: Reporting
    name_width: int
    demands: Demands = field(default_factory=Demands)
    scored_by: MatchMode | None = None
    explain: bool = False
    results: list[Result] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._started = time.monotonic()
        self._requirements = [Requirement.parse(text) for text in self.demands.require or ()]
        self._earlier = None if self.demands.baseline is None else read_baseline(self.demands.baseline)
        self.console = Console(stderr=self.reporting.output is Format.json, soft_wrap=True, highlight=False)

    def add(self, result: Result, stored: Result | None = None) -> None:
        earlier = stored if self._earlier is None else self._earlier.get(result.name)
        if earlier is not None:
            result.changes = changes(earlier, result)
        elif self._earlier is not None:
            result.changes = ["it is not in the baseline"]
        if result.bundle:
            notice_folder(Path(result.bundle))
        self.results.append(result)
        lines = result_lines(result, min(self.name_width, 48), self.reporting.verbose, self.explain)
        self.console.print(Text("\n").join(lines))

    def finish(self, out: Path | None = None, **more: int | list[str] | dict[str, str]) -> int:
        """The exit code. `more` is added to the JSON and, except for a mapping, printed last."""
        scores = scorecard(self.results, self.scored_by) if self.scored_by else None
        objections = self._objections()
        self.console.print()
        if scores:
            print_scorecard(scores, self.console)
            self.console.print()
        self.console.print(totals_line(self.results, time.monotonic() - self._started))
        for name in sorted((self._earlier or {}).keys() - {result.name for result in self.results}):
            self.console.print(Text(f"only in the baseline: {for_reader(name)}"))
        for objection in objections:
            self.console.print(Text(for_reader(objection), "bold red"))
        if out is not None and any(result.bundle for result in self.results):
            self.console.print(Text(f"bundles: {for_reader(str(out))}", "dim"))
        for name, values in more.items():
            for value in [] if isinstance(values, dict) else values if isinstance(values, list) else [values]:
                self.console.print(Text(f"{name}: {for_reader(str(value))}"))
        if self.reporting.output is Format.json:
            extras = {"scorecard": scores} if scores is not None else {}
            emit_json({"version": 1, "scenarios": self.results, "problems": objections, **extras, **more})
        self._write_files()
        verdicts = {result.verdict for result in self.results}
        return 3 if objections or "error" in verdicts else 1 if "fail" in verdicts else 0

    def _objections(self) -> list[str]:
        skipped = sum(result.verdict == "skip" for result in self.results)
        unmet = [need.unmet_by(result) for need in self._requirements for result in self.results]
        if skipped and skipped == len(self.results):
            unmet.append("every scenario was skipped")
        elif skipped and self.demands.strict:
            unmet.append(f"--strict allows no skip, and there {'was one' if skipped == 1 else f'were {skipped}'}")
        return [objection for objection in unmet if objection]

    def _write_files(self) -> None:
        if self.reporting.junit is not None:
            write_junit(self.reporting.junit, "faultbox", [_case(result) for result in self.results])
        if self.reporting.html is not None:
            from faultbox.report.html import write_results

            write_results(self.reporting.html, self.results)


def _case(result: Result) -> JunitCase:
    details = "\n".join(line.plain for line in result_lines(result, verbose=True))
    return JunitCase(result.name, result.seconds, result.verdict, "; ".join(result.problems), details)
