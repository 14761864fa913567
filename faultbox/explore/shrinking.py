"""Make a scenario as small as it can be while it still shows the same."""

import contextlib
from collections.abc import Callable, Iterator

import msgspec
from msgspec.structs import replace

from faultbox.faults import Keys
from faultbox.model.job import Invalid, Job
from faultbox.scenario import Scenario

Rebuild = Callable[[Scenario, Job, list[Keys]], Scenario]  # Raises Invalid.


def shrink(scenario: Scenario, rebuild: Rebuild, holds: Callable[[Scenario], bool | None], most_tries: int) -> Scenario:
    """`holds` runs a smaller one, and gives None once there is no time for more."""
    candidates = _smaller(scenario, rebuild)
    for _ in range(most_tries):
        if (candidate := next(candidates, None)) is None or (is_alike := holds(candidate)) is None:
            break
        if is_alike:
            scenario, candidates = candidate, _smaller(candidate, rebuild)
    return scenario


def _smaller(scenario: Scenario, rebuild: Rebuild) -> Iterator[Scenario]:
    for job, faults in _changes(scenario.job, msgspec.to_builtins(list(scenario.faults))):
        with contextlib.suppress(Invalid):
            yield rebuild(scenario, job, faults)


def _changes(job: Job, faults: list[Keys]) -> Iterator[tuple[Job, list[Keys]]]:
    """The largest steps come first."""
    if len(faults) > 1:
        yield job, faults[:-1]
    for nodes in _lower(job.nodes, 1):
        per_node = {node: settings for node, settings in job.per_node.items() if node < nodes}
        yield _within(replace(job, nodes=nodes, per_node=per_node), faults)
    for ranks in _lower(job.ranks_per_node, 1):
        yield _within(replace(job, ranks_per_node=ranks), faults)
    for index, fault in enumerate(faults):
        for key in fault.keys() & {"step", "occurrence"}:
            for earlier in _lower(fault[key], 1):
                yield job, [*faults[:index], fault | {key: earlier}, *faults[index + 1 :]]


def _lower(number: int, least: int) -> list[int]:
    return [one for one in dict.fromkeys((least, (number + least) // 2, number - 1)) if least <= one < number]


def _within(job: Job, faults: list[Keys]) -> tuple[Job, list[Keys]]:
    limits = {"rank": job.world_size, "same_as": job.world_size, "node": job.nodes}
    return job, [
        {key: min(value, limits[key] - 1) if key in limits else value for key, value in one.items()} for one in faults
    ]
