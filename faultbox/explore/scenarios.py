"""Drawn faults as a scenario."""

import dataclasses
from collections.abc import Sequence

import msgspec

from faultbox.faults import Fault, Keys, fault_types
from faultbox.model.job import Job
from faultbox.scenario import Scenario, workloads


def fault_of(keys: Keys) -> Fault:
    return msgspec.convert(keys, fault_types()[keys["type"]])


def scenario_with(base: Scenario, job: Job, drawn: Sequence[Keys]) -> Scenario:
    """It expects nothing. Raises Invalid if the faults make no sense in that job."""
    faults = tuple(map(fault_of, drawn))
    job.check()
    for fault in faults:
        fault.check(job)
    if not job.is_users_own:
        args = workloads.check_arguments(job)
        for fault in faults:
            workloads.check_moment(fault, job, args)
    return dataclasses.replace(base, description="", job=job, faults=faults, expect=(), known_gap=None)
