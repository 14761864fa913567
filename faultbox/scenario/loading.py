"""Find scenario files and read them. Whatever is wrong with one is said before anything starts."""

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from faultbox.bundle.layout import EVIDENCE, SCENARIO, is_bundle
from faultbox.faults import Fault, fault_types
from faultbox.model.expectation import AnyOf, Expectation
from faultbox.model.job import Invalid, Job
from faultbox.model.kinds import KINDS, is_kind
from faultbox.plumbing import yamlfile
from faultbox.plumbing.errors import InputError, did_you_mean
from faultbox.plumbing.yamlfile import Document, Location
from faultbox.scenario import matrix, workloads
from faultbox.scenario.batch_script import read_batch_script
from faultbox.scenario.document import VERSION, Scenario, ScenarioFile, folder_of

SUFFIXES = (".yaml", ".yml")


def load_suite(paths: Sequence[Path]) -> list[Scenario]:
    """The scenarios of these files and folders, in a stable order."""
    files = {file.resolve(): (file, name) for path in paths for file, name in _scenario_files(path)}
    return [scenario for file, name in files.values() for scenario in load_scenarios(file, name)]


def _scenario_files(path: Path) -> list[tuple[Path, str]]:
    if not path.is_dir():
        return [(path, path.stem)]
    found = []
    for folder, subfolders, names in os.walk(path):
        if Path(folder) != path and is_bundle(Path(folder)):  # A result, not a scenario to run.
            subfolders.remove(EVIDENCE)
            names = [name for name in names if name != SCENARIO]
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        found += [Path(folder, name) for name in sorted(names) if name.lower().endswith(SUFFIXES) and name[0] != "."]
    if not found:
        raise InputError(f"{path}: no scenario (*.yaml) in this folder or below it")
    return [(file, file.relative_to(path).with_suffix("").as_posix()) for file in found]


def load_scenarios(path: Path, name: str | None = None) -> list[Scenario]:
    """A file's scenario, or one for each combination of its matrix."""
    document = _open(path)
    return [_scenario(document, data, (name or path.stem) + suffix) for suffix, data in matrix.expand(document)]


def load_one(path: Path) -> Scenario:
    first, *others = load_scenarios(path)
    if others:
        raise InputError(f"{path}: its matrix gives {len(others) + 1} scenarios, and one is wanted here")
    return first


def load_stored(path: Path) -> ScenarioFile:
    """A bundle's scenario, with only `expect` checked. Its script and its fault plugins may be long gone."""
    document = _open(path)
    file = document.convert(document.data, ScenarioFile)
    _check_expectations(document, file.expect, None)
    return file


def _open(path: Path) -> Document:
    document = yamlfile.load(path)
    if not isinstance(document.data, dict):
        problem = "the file is empty" if document.data is None else "not a scenario"
        raise document.error((), f"{problem}; a scenario is a mapping with at least the key `expect`")
    if document.convert(document.data.get("version", VERSION), int, ("version",)) != VERSION:
        raise document.error(("version",), f"this faultbox reads scenarios of version {VERSION} only")
    if document.data.get("expect", ()) is None:
        raise document.error(("expect",), "`expect` is empty; write `expect: []` for a job that should end well")
    if document.data.get("recovery", ()) is None:
        raise document.error(
            ("recovery",), "`recovery` is empty; write `recovery: {}` to ask only that the job ends well"
        )
    return document


@contextmanager
def _located(document: Document, at: Location) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise document.error((*at, *error.key), str(error)) from None


def _scenario(document: Document, data: Any, name: str) -> Scenario:
    file = document.convert(data, ScenarioFile)
    job, batch = file.job or Job(), None
    with _located(document, ("job",)):
        _check_words(job)
        if job.batch is not None:
            batch = read_batch_script(folder_of(job, document.path) / job.batch)
            job = batch.shape(job, given=data["job"])
        job.check()
    faults = tuple(_fault(document, raw, ("faults", index), job) for index, raw in enumerate(file.faults or ()))
    if not job.is_users_own:
        _check_workload(document, job, faults)
    _check_expectations(document, file.expect, job)
    asked = tuple(file.expect), file.known_gap, file.recovery
    scenario = Scenario(name, document.path, file.description.strip(), job, faults, *asked, batch)
    if not scenario.folder.is_dir():
        raise document.error(("job", "folder"), f"no such folder: {scenario.folder}")
    if scenario.script is not None and not scenario.script.is_file():
        raise document.error(("job", "script"), f"no such script: {scenario.script}")
    return scenario


def _check_workload(document: Document, job: Job, faults: Sequence[Fault]) -> None:
    with _located(document, ("job",)):
        args = workloads.check_arguments(job)
    for index, fault in enumerate(faults):
        with _located(document, ("faults", index)):
            workloads.check_moment(fault, job, args)


def _check_words(job: Job) -> None:
    """What will become a path, an argument or a variable must be able to."""
    for key in ("script", "folder", "args", "command", "batch", "env", "per_node", "image"):
        if "\\x00" in repr(getattr(job, key)).replace("\\\\", ""):
            raise Invalid(key, f"{key} holds a NUL character")
    if isinstance(job.args, str):
        try:
            shlex.split(job.args)
        except ValueError as error:
            raise Invalid("args", f"args: {str(error).lower()}") from None


def _fault(document: Document, raw: dict[str, Any], at: Location, job: Job) -> Fault:
    types = fault_types()
    name = raw.get("type")
    if not isinstance(name, str):
        raise document.error(at, "a fault needs a `type`; `faultbox faults` lists them")
    if name not in types:
        raise document.error((*at, "type"), f"unknown fault {name!r}; {did_you_mean(name, types)}")
    fault = document.convert(raw, types[name], at)
    with _located(document, at):
        fault.check(job)
    return fault


def _check_expectations(document: Document, expectations: list[Expectation], job: Job | None) -> None:
    for index, expected in enumerate(expectations):
        with _located(document, ("expect", index)):
            for key, kind in (("kind", expected.kind), ("or_kind", expected.or_kind)):
                if kind is not None and not is_kind(kind):
                    hint = did_you_mean(kind, KINDS)
                    raise Invalid(key, f"unknown kind {kind!r}; {hint} (A team's own is written team/kind.)")
            if job is not None:
                for key, check in (("ranks", job.check_rank), ("nodes", job.check_node)):
                    culprits = getattr(expected, key) or ()
                    for number in culprits.any_of if isinstance(culprits, AnyOf) else culprits:
                        check(number, key)
