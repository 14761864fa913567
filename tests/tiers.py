"""Which tests are `quick`, and in which order the workers get them.

A test is quick unless a mark or one of its fixtures says otherwise. A quick test that starts a job fails.
This module is imported before it is registered as a plugin, hence PYTEST_DONT_REWRITE.
"""

import gc
import re
import subprocess

import pytest

SERVICES = {"browser", "docker", "kubernetes", "slurm"}
MAY_START_JOBS = {"job", "slow", *SERVICES}
QUICK_SEEDS = 5  # Of a test that takes a `seed`. The later ones are `large`.

_STARTS_A_JOB = re.compile(
    r"-m faultbox_node\.|-m faultbox (run|explore|reproduce|watch|simulate)\b|^\S*torchrun |-m torch\.distributed"
)


def quick_first(count, values):
    """Values for `parametrize`, of which all but the first few are `large`."""
    return [pytest.param(one, marks=pytest.mark.large) if index >= count else one for index, one in enumerate(values)]


def refuse_jobs(patch, refuse=pytest.fail):
    start = subprocess.Popen.__init__

    def start_unless_a_job(self, args, *rest, **options):
        line = " ".join(map(str, args)) if isinstance(args, list | tuple) else str(args)
        if _STARTS_A_JOB.search(line):
            refuse(f"this test starts a job, so mark it with @pytest.mark.job: {line}")
        start(self, args, *rest, **options)

    patch.setattr(subprocess.Popen, "__init__", start_unless_a_job)


def _marks(item):
    return {mark.name for mark in item.iter_markers()}


def may_start_jobs(item):
    return bool(_marks(item) & MAY_START_JOBS)


def _place_in_tier(item):
    if "jobs" in item.fixturenames:
        item.add_marker("job")
    if hasattr(item, "callspec") and item.callspec.params.get("seed", 0) >= QUICK_SEEDS:
        item.add_marker("large")
    if not may_start_jobs(item) and "large" not in _marks(item):
        item.add_marker("quick")


def _stays_with_its_file(item):
    """Tests of jobs go to whichever worker is free, unless they share a module's set-up or take turns on a service."""
    scopes = {definitions[-1].scope for definitions in item._fixtureinfo.name2fixturedefs.values()}
    return "module" in scopes or not may_start_jobs(item) or bool(_marks(item) & SERVICES)


@pytest.hookimpl(tryfirst=True)  # Before `-m` and xdist read the marks.
def pytest_collection_modifyitems(items):
    for item in items:
        _place_in_tier(item)
        if _stays_with_its_file(item):
            item.add_marker(pytest.mark.xdist_group(item.path.relative_to(item.config.rootpath).as_posix()))
    # The long tests come first, so that no worker is left alone with one at the end.
    items.sort(key=lambda item: not may_start_jobs(item))


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would walk thousands of tests.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    with pytest.MonkeyPatch.context() as patch:
        if not may_start_jobs(item):
            refuse_jobs(patch)
            patch.setenv("DOCKER_HOST", "unix:///no/engine/for/quick/tests")
        return (yield)


@pytest.fixture(scope="session")
def jobs():
    """A fixture that starts jobs, or builds what they need, asks for this one. Its tests then have the mark `job`."""
