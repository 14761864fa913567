"""What faultbox asks of Slurm, what it gives back, and what it makes of losing it."""

import os
import signal
import sys
from pathlib import Path

import psutil
import pytest

from tests.helpers import after_ranks

pytestmark = pytest.mark.slurm

ON_SLURM = ("--runtime=slurm", "--format=json")
ENDLESS_RANK = """
import os, pathlib, time
pathlib.Path(os.environ["MARKS"], str(os.getpid())).touch()
time.sleep(600)
"""


@pytest.fixture
def quick(slurm):
    return slurm.scenario("quick", command=after_ranks())


def start_endless_job(slurm, *arguments, real_ranks=False, under=()):
    """Returns faultbox's process, and the job's on each node, once they are running."""
    marks = slurm.folder / "marks"
    marks.mkdir()
    (slurm.folder / "rank.py").write_text(ENDLESS_RANK)
    job = {"script": "rank.py"} if real_ranks else {"command": [sys.executable, "rank.py"]}
    scenario = slurm.scenario("endless", ranks_per_node=1, env={"MARKS": str(marks)}, **job)
    process = slurm.start(scenario, *arguments, under=under)
    slurm.wait_until(lambda: len(list(marks.iterdir())) == 2 or process.poll() is not None)
    assert process.poll() is None, slurm.told()
    return process, [psutil.Process(int(mark.name)) for mark in marks.iterdir()]


def assert_error(result, reason):
    assert (result["verdict"], result["findings"]) == ("error", [])
    assert reason in " ".join(result["problems"])


@pytest.mark.parametrize(
    "outer",
    [
        pytest.param(["salloc", "--nodes=2", "--ntasks-per-node=3", "--mem-per-cpu=500"], id="salloc"),
        pytest.param(["salloc", "-N2", "-c2", "--mem=2000", "srun", "-N1", "-n1", "-c2", "--exact"], id="step"),
    ],
)
def test_inside_an_allocation_it_asks_for_no_other_and_leaves_that_one_running(slurm, quick, outer):
    afterwards = ["sh", "-c", '"$@"; squeue --noheader --format="%A %T" >queue', "sh"]

    process = slurm.start(quick, under=[*outer, *afterwards])

    assert [result["verdict"] for result in slurm.results(process)] == ["pass"]
    job, state = (slurm.folder / "queue").read_text().split()
    assert state == "RUNNING"
    assert f"Running in Slurm job {job}," in slurm.told()


def test_the_options_reach_slurm_and_ctrl_c_cancels_only_that_job(slurm):
    other = slurm.submit("--job-name=faultbox", "--wrap=sleep 600")
    process, ranks = start_endless_job(slurm, "--slurm-partition=main", "--slurm-account=team", "--slurm-time=17")
    (own,) = set(slurm.queue()) - {other}
    assert slurm.ask("squeue", "--noheader", f"--jobs={own}", "--format=%P %a %l") == ["main", "team", "17:00"]

    os.killpg(process.pid, signal.SIGINT)

    assert slurm.results(process)[0]["problems"] == ["the run was interrupted"]
    assert process.returncode == 130
    assert slurm.queue() == [other]
    assert not any(rank.is_running() for rank in ranks)


def test_a_full_queue_shows_as_waiting_with_the_reason(slurm, quick):
    other = slurm.fill()
    process = slurm.start(quick)

    slurm.wait_until(lambda: "Waiting in Slurm's queue" in slurm.told())
    slurm.ask("scancel", other)

    assert [result["verdict"] for result in slurm.results(process)] == ["pass"]
    assert ": Resources" in slurm.told()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_a_queued_request_does_not_outlive_faultbox(slurm, quick, number):
    other = slurm.fill()
    process = slurm.start(quick)
    slurm.wait_until(lambda: "Waiting in Slurm's queue" in slurm.told())

    os.killpg(process.pid, number)

    assert process.wait(60) in (128 + number, -number)
    if number == signal.SIGKILL:
        slurm.wait_until(lambda: len(slurm.queue()) == 1)
    assert slurm.queue() == [other]
    assert "Traceback" not in slurm.told()


def test_an_allocation_does_not_outlive_faultbox(slurm):
    process, ranks = start_endless_job(slurm)

    process.kill()

    slurm.wait_until(lambda: not slurm.queue())
    assert psutil.wait_procs(ranks, timeout=60)[1] == []


def test_a_cancelled_allocation_is_an_error_for_this_scenario_and_the_next(slurm, quick):
    process, ranks = start_endless_job(slurm, quick, real_ranks=True)
    (job,) = slurm.queue()

    slurm.ask("scancel", job)

    running, waiting = slurm.results(process)
    assert_error(running, f"Slurm job {job} was cancelled")
    assert_error(waiting, f"Slurm job {job} was cancelled")
    assert process.returncode == 3
    assert psutil.wait_procs(ranks, timeout=60)[1] == []


def test_a_node_that_goes_down_is_an_error(slurm):
    process, _ = start_endless_job(slurm)

    slurm.ask("scontrol", "update", "NodeName=node-a", "State=DOWN", "Reason=test")
    try:
        assert_error(slurm.results(process)[0], "lost a node")
    finally:
        slurm.ask("scontrol", "update", "NodeName=node-a", "State=RESUME")


def test_a_step_that_is_ended_is_an_error_that_names_its_node(slurm):
    process, _ = start_endless_job(slurm)
    (step,) = slurm.ask("squeue", "--noheader", "--steps", "--nodelist=node-a", "--format=%i")

    slurm.ask("scancel", step)

    assert_error(slurm.results(process)[0], "lost node node-a")
    assert slurm.queue() == []


@pytest.mark.parametrize(
    ("option", "reason"),
    [
        ("--slurm-partition=nowhere", "Invalid partition name"),
        ("--slurm-gpus=8", "Invalid generic resource"),
        ("--slurm-time=9-0", "never grant the request (Partition"),
        ("--srun-arg=--no-such-option", "unrecognized option"),
        ("--python=/no/such/python", "/no/such/python: not found"),
    ],
)
def test_a_refusal_is_an_error_in_slurms_words(slurm, faultbox, quick, option, reason):
    outcome = faultbox("run", quick, option, *ON_SLURM)

    assert_error(outcome.results["quick"], reason)
    assert outcome.code == 3
    assert slurm.queue() == []


def test_a_step_that_fails_to_start_was_sent_nothing(slurm, faultbox, quick):
    """Unread input makes Slurm reset the step's connection, which now and then loses the reason for the failure."""
    python = slurm.folder / "python"
    python.write_text('#!/bin/sh\necho "was sent $(timeout 1 cat | wc -c) bytes" >&2\nexit 1\n')
    python.chmod(0o755)

    outcome = faultbox("run", quick, f"--python={python}", *ON_SLURM)

    assert_error(outcome.results["quick"], "was sent 0 bytes")


def test_what_a_site_prints_before_python_starts_is_passed_over(slurm, faultbox, quick):
    python = slurm.folder / "python"
    python.write_text(f'#!/bin/sh\nprintf "Welcome\\nLoading modules..."\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)

    outcome = faultbox("run", quick, f"--python={python}", *ON_SLURM)

    assert outcome.results["quick"]["verdict"] == "pass"


def test_a_dry_run_submits_nothing(slurm, faultbox):
    before = slurm.queue("--states=all")

    outcome = faultbox("run", slurm.scenario("plan", backend="auto"), "--dry-run", "--slurm-gpus=1", *ON_SLURM)

    assert (outcome.results["plan"]["runtime"], outcome.results["plan"]["gpu_mode"]) == ("slurm", "shared")
    assert set(slurm.queue("--states=all")) <= set(before)


@pytest.mark.parametrize(
    ("option", "variables", "reason"),
    [
        ("--cold", {"PATH": str(Path(sys.executable).parent / "nothing")}, "srun is not on PATH"),
        ("--gpus=0", {}, "--slurm-gpus"),
        ("--slurm-time=5", {"SLURM_JOB_ID": "12"}, "inside Slurm job 12"),
    ],
)
def test_what_cannot_work_is_a_usage_error(faultbox, quick, option, variables, reason):
    outcome = faultbox("run", quick, option, "--runtime=slurm", env=os.environ | variables)

    assert outcome.code == 2
    assert reason in outcome.err
