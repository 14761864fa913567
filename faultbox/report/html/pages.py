"""Render each command's result as a page."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import jinja2
from markupsafe import Markup

from faultbox.bundle.records import Result
from faultbox.grading.match import describe
from faultbox.model.findings import Diagnosis
from faultbox.plumbing.outputs import HTML
from faultbox.plumbing.text import numbered
from faultbox.privacy.masking import for_reader
from faultbox.report.html.case_view import case_of_bundle, case_of_paths
from faultbox.report.results import recovery_figures
from faultbox.reproduce.answer import Reproduction

_WORST_FIRST = ("fail", "error", "pass", "skip")


def write_results(path: Path, results: Sequence[Result]) -> None:
    """The timelines and the log lines are read from the results' bundles."""
    ordered = sorted(results, key=lambda result: _WORST_FIRST.index(result.verdict))
    _write(
        path,
        "results.html",
        scenarios=[(result, case_of_bundle(f"s{number}", result)) for number, result in enumerate(ordered, 1)],
        totals=Counter(result.verdict for result in ordered),
        runtimes=sorted({result.runtime for result in results if result.runtime}),
        versions=sorted({version for result in results for version in result.versions.items()}),
    )


def write_diagnosis(path: Path, diagnosis: Diagnosis, inputs: Sequence[Path]) -> None:
    """`inputs` are the paths that were diagnosed. What came through a pipe is quoted without the lines around it."""
    case = case_of_paths("job", diagnosis.findings, inputs)
    case.explanation = diagnosis.explanation
    _write(path, "diagnosis.html", diagnosis=diagnosis, case=case, inputs=[each.as_posix() for each in inputs])


def write_reproduction(path: Path, reproduction: Reproduction, report: Path) -> None:
    _write(
        path,
        "reproduction.html",
        reproduction=reproduction,
        report=case_of_paths("report", reproduction.findings, [report]),
        candidates=[
            (candidate, candidate.result and case_of_bundle(f"s{number}", candidate.result))
            for number, candidate in enumerate(reproduction.candidates, 1)
        ],
    )


def _write(path: Path, template: str, **context: object) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=_harmless,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(describe=describe, numbered=numbered, recovery_figures=recovery_figures)
    page = environment.get_template(template).render(context)
    HTML.write(path, page.encode())


def _harmless(value: object) -> str:
    """Escaping leaves control characters and the marks that reorder text alone, so every value passes here first."""
    return value if isinstance(value, Markup) else for_reader(str(value))
