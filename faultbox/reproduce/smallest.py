"""Shrink a scenario for as long as it reproduces the report."""

import dataclasses
from collections.abc import Callable

from msgspec.structs import replace

from faultbox.bundle.records import Result
from faultbox.explore.scenarios import scenario_with
from faultbox.explore.shrinking import shrink
from faultbox.faults import Keys
from faultbox.model.expectation import AnyOf
from faultbox.model.job import Job
from faultbox.runner import Suite
from faultbox.scenario import Scenario

MOST_TRIES = 6


def smallest(scenario: Scenario, suite: Suite, reproduces: Callable[[Result], bool]) -> Scenario:
    def holds(candidate: Scenario) -> bool | None:
        result = suite.run_trial(candidate)
        return reproduces(result) if suite.starts_more else None

    return shrink(scenario, _expecting_the_same, holds, MOST_TRIES)


def _expecting_the_same(scenario: Scenario, job: Job, faults: list[Keys]) -> Scenario:
    expect = (
        replace(one, ranks=_within(one.ranks, job.world_size), nodes=_within(one.nodes, job.nodes))
        for one in scenario.expect
    )
    smaller = scenario_with(scenario, job, faults)
    return dataclasses.replace(smaller, expect=tuple(expect), description=scenario.description)


def _within(culprits: list[int] | AnyOf | None, size: int) -> list[int] | AnyOf | None:
    """They move as the faults' own do."""
    if culprits is None:
        return None
    moved = sorted({min(one, size - 1) for one in (culprits.any_of if isinstance(culprits, AnyOf) else culprits)})
    return AnyOf(any_of=moved) if isinstance(culprits, AnyOf) else moved
