"""One campaign: learn the job, draw its runs, and write each failure as a scenario of its own."""

import dataclasses
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from faultbox.bundle.records import Result
from faultbox.explore.draws import KnownJob, draw, types_that_can_hurt
from faultbox.explore.scenarios import scenario_with
from faultbox.explore.shrinking import shrink
from faultbox.faults import Need, fault_types
from faultbox.model.recovery import Recovery
from faultbox.plumbing.errors import HarnessError, InputError, did_you_mean
from faultbox.plumbing.outputs import keep
from faultbox.runner import Suite
from faultbox.runner.run import INTERRUPTED
from faultbox.scenario import Scenario
from faultbox.scenario.writing import as_yaml

LEARNING, SHRUNK = "control", "shrunk"
MOST_TRIES = 24  # To shrink one failure.
SAVES_ARE_SPARED = (
    "The job saves to a file that outlives the run, so no fault is drawn that could damage it. "
    "To explore those too, have it save by a relative path."
)


def check_types(names: Iterable[str]) -> None:
    for name in names:
        if name not in fault_types():
            raise InputError(f"--only: unknown fault {name!r}; {did_you_mean(name, fault_types())}")


def learn(base: Scenario, suite: Suite) -> KnownJob | None:
    """Run the job with no fault. None if that run was interrupted, or never began."""
    # With no `recovery` to judge them by, restarts would only hide the faults.
    job = base.job if base.recovery is not None else replace(base.job, max_restarts=0)
    recovery = None if base.recovery is None else Recovery()
    healthy = dataclasses.replace(base, name=LEARNING, job=job, faults=(), expect=(), known_gap=None, recovery=recovery)
    (result,) = suite.run([healthy], keeps_calls=True)
    if suite.is_stopped or INTERRUPTED in result.problems:
        return None
    if result.verdict != "pass":
        where = f" (see {result.bundle})" if result.bundle else ""
        what = "does not end well" if result.verdict == "fail" else "could not be run here"
        raise HarnessError(f"the job {what} with no fault injected: {'; '.join(result.problems)}{where}")
    offers = set(suite.runtime.offers) | ({Need.CUDA} if result.backend == "nccl" else set())
    offers |= set() if result.collectives == "stand-in" else {Need.TRANSPORT}
    job = replace(job, backend="nccl" if result.backend == "nccl" else "gloo")
    return KnownJob(job, {int(rank): calls for rank, calls in result.seen.items()}, frozenset(offers), base.recovery)


def draw_runs(base: Scenario, known: KnownJob, only: Collection[str], seed: int, runs: int) -> list[Scenario]:
    possible = types_that_can_hurt(known)
    if impossible := sorted(set(only) - set(possible)):
        raise InputError(
            f"--only: {impossible[0]} is not drawn for this job; these are: {', '.join(possible) or 'none'}"
        )
    if not possible:
        remedy = "; `recovery` needs `max_restarts`, or several nodes" if base.recovery is not None else ""
        raise InputError(f"{base.path}: the job makes too few steps and collectives for any fault to be drawn{remedy}")
    draws = (draw(known, only or possible, seed, number) for number in range(1, runs + 1))
    return [
        dataclasses.replace(scenario_with(base, known.job, faults), name=f"{number:04}-{faults[0]['type']}")
        for number, faults in enumerate(draws, 1)
    ]


def shrink_all(
    failures: Sequence[tuple[Scenario, Result]], suite: Suite, out: Path, may_go_on: Callable[[], bool]
) -> Iterator[Path]:
    """With no time left, a failure is written as it was drawn. Those that come to the same are written once."""
    tried: dict[str, Result] = {}

    def fails_like(result: Result, candidate: Scenario) -> bool | None:
        if (text := as_yaml(candidate)) not in tried and may_go_on():
            tried[text] = suite.run_trial(candidate)
        return _way_of_failing(tried[text]) == _way_of_failing(result) if may_go_on() else None

    written = set()
    for scenario, result in failures:
        smallest = shrink(scenario, scenario_with, partial(fails_like, result), MOST_TRIES)
        if (text := as_yaml(smallest)) not in written:
            written.add(text)
            yield _write(smallest, tried.get(text, result), out / SHRUNK / f"{scenario.name}.yaml")


def _way_of_failing(result: Result) -> tuple[object, ...]:
    causes = {finding.kind for finding in result.findings if finding.role == "cause"}
    return result.verdict, causes, {problem.split()[0] for problem in result.problems}


def _write(scenario: Scenario, result: Result, path: Path) -> Path:
    folder = os.path.relpath(scenario.folder, path.parent.resolve()) if scenario.job.is_users_own else None
    standalone = dataclasses.replace(scenario, job=replace(scenario.job, folder=folder), description=result.problems[0])
    return keep(as_yaml(standalone).encode(), path)
