"""Which processes belong to a job, and which of them are at work."""

import os
import subprocess

import pytest

from faultbox.node import linux
from faultbox.node.collect.activity import Activity
from tests.helpers import eventually


@pytest.fixture
def start():
    started = []
    yield lambda *argv: started.append(subprocess.Popen(argv)) or started[-1].pid
    for process in started:
        process.kill()
        process.wait()


def test_a_child_is_found_after_strangers_have_been_set_aside(start):
    strangers = set()
    linux.family(os.getpid(), strangers)
    child = start("sleep", "60")
    assert child in linux.family(os.getpid(), strangers)
    assert os.getppid() in strangers
    assert child not in strangers


@pytest.mark.parametrize("waits_for_a_core", [False, True])
def test_a_process_that_gets_no_cpu_is_at_rest_only_if_it_wants_none(start, monkeypatch, waits_for_a_core):
    pid = start("sleep", "60")
    eventually(lambda: linux.status(pid).state == "S")
    monkeypatch.setattr(linux, "has_runnable_thread", lambda pid: waits_for_a_core)
    activity = Activity(pid, was_busy=True)
    assert [activity.busy() for _ in range(3)][-1] == waits_for_a_core
