"""What `import faultbox` offers. Each function imports what it needs when called, and none imports torch."""

from __future__ import annotations

from collections.abc import Iterable
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from faultbox.bundle.records import Result
from faultbox.model.choices import CollectivesChoice, EvidenceShown, MatchMode
from faultbox.model.findings import Diagnosis
from faultbox.model.job import Backend
from faultbox.plumbing.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from faultbox.scenario import Scenario

StrPath = str | PathLike[str]


def run(
    scenarios: StrPath | Scenario | Iterable[StrPath | Scenario],
    *,
    out: StrPath | None = None,
    runtime: str = "auto",
    backend: Backend = "auto",
    collectives: CollectivesChoice | None = None,
    jobs: int | None = None,
    cold: bool = False,
    repeat: int = 1,
    python: StrPath | None = None,
    rules: StrPath | Iterable[StrPath] = (),
    detector: str | None = None,
    labels: StrPath | None = None,
    match: MatchMode = "all",
    evidence: EvidenceShown = "all",
) -> list[Result]:
    """Run scenarios and judge them, as `faultbox run` does with the options of the same names.

    Takes files, folders and loaded scenarios. Returns one result for each scenario, in order, so a file with a matrix
    gives several. A scenario that fails, is skipped or breaks the harness says so in its `verdict`, and raises nothing.

    Scenarios of one call share their warm processes, and nothing outlives the call. On Ctrl-C, evidence is saved
    and the running jobs are ended before KeyboardInterrupt goes on.

    Raises InputError before anything starts if a file, an option or the runtime cannot be used.
    """
    from faultbox.grading.grader import Grader
    from faultbox.runner import Options, default_out, run_suite
    from faultbox.scenario import Scenario

    _check_choice("backend", backend, get_args(Backend))
    if collectives is not None:
        _check_choice("collectives", collectives, get_args(CollectivesChoice))
    _check_choice("match", match, get_args(MatchMode))
    _check_choice("evidence", evidence, get_args(EvidenceShown))
    for name, count in (("jobs", jobs), ("repeat", repeat)):
        if count is not None and count < 1:
            raise InputError(f"{name} must be at least 1, not {count}")
    if not isinstance(detector, str | None):
        raise InputError(f"detector must be one command line, as a string, not {detector!r}")

    suite: list[Scenario] = []
    for given in [scenarios] if isinstance(scenarios, str | PathLike | Scenario) else scenarios:
        suite += [given] if isinstance(given, Scenario) else load_scenarios(given)
    if not suite:  # As from a glob that matches nothing. No result must not pass for no failure.
        raise InputError("no scenario was given")
    options = Options(
        out=default_out() if out is None else Path(out),
        runtime=runtime,
        backend=backend,
        collectives=collectives,
        jobs=jobs,
        cold=cold,
        repeat=repeat,
        python=None if python is None else fspath(python),
    )
    grader = Grader(_paths(rules), detector, match, evidence, None if labels is None else Path(labels))
    return run_suite(suite, options, grader)


def diagnose(paths: StrPath | Iterable[StrPath], *, rules: StrPath | Iterable[StrPath] = ()) -> Diagnosis:
    """Name the cause of one job's failure from its logs, dumps, bundle, or folders or archives of them.

    `rules` are folders whose rules are added to the built-in ones. A file that cannot be read is named in the result's
    `problems`. Raises InputError if a path does not exist, or if nothing can be read.
    """
    from faultbox import detect

    if not (given := _paths(paths)):
        raise InputError("no path was given")
    return detect.diagnose(given, detect.load_rules(_paths(rules)))


def load_scenario(path: StrPath) -> Scenario:
    """Read and validate a file that holds one scenario. For a matrix or a folder, use `load_scenarios`.

    Raises InputError, with the file, the line and a suggestion.
    """
    first, *others = load_scenarios(path)
    if others:
        raise InputError(f"{path}: holds {len(others) + 1} scenarios; faultbox.load_scenarios gives them all")
    return first


def load_scenarios(paths: StrPath | Iterable[StrPath]) -> list[Scenario]:
    """Read and validate files and folders, with a scenario for each combination of a matrix. Raises InputError."""
    from faultbox.scenario import load_suite

    return load_suite(_paths(paths))


def _paths(given: StrPath | Iterable[StrPath]) -> list[Path]:
    return [Path(given)] if isinstance(given, str | PathLike) else [Path(path) for path in given]


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"unknown {name} {value!r}; {did_you_mean(str(value), choices)}")
