"""Jobs that use no process group are judged by their output and their stacks."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.watch.harness import JOBS, causes, finish, node_record, python, read_until, start, watch

pytestmark = pytest.mark.job

QUICK = ("--hang-after", "1", "--kill")
PLAIN = JOBS / "plain.py"
SLOW_JOBS = {
    "prints": "while busy(): print('step'); time.sleep(0.15)",
    "writes a file": "file = tempfile.TemporaryFile(buffering=0)\nwhile busy(): file.write(b'x'); time.sleep(0.15)",
    "moves on": "while busy():\n time.sleep(0.3)\n time.sleep(0.3)",
    "computes": "while busy(): hashlib.pbkdf2_hmac('sha1', b'', b'', 10**5)",
}
FOR_A_WHILE = "import hashlib, tempfile, time\nbusy = lambda end=time.monotonic() + 2.5: time.monotonic() < end\n"


@pytest.fixture(scope="module")
def oldest_python():
    candidates = [*Path.home().glob(".pyenv/versions/3.8.*/bin/python"), *filter(None, [shutil.which("python3.8")])]
    for candidate in candidates:
        if subprocess.run([candidate, "-V"], capture_output=True, check=False).returncode == 0:
            return candidate
    pytest.skip("needs Python 3.8")


def assert_second_worker_is_stuck(code, diagnosis, function):
    assert (code, causes(diagnosis)) == (1, [("rank-stalled", [1])])
    assert diagnosis["findings"][0]["facts"]["location"].endswith(f" in {function}")
    assert diagnosis["findings"][0]["waiting_ranks"] == [0, 2]


@pytest.mark.parametrize(("how", "launcher"), [("stall", "spawn"), ("hold_gil", "byteps"), ("stop", "fork")])
def test_the_stuck_worker_is_named_and_the_job_is_ended(tmp_path, how, launcher):
    assert_second_worker_is_stuck(*watch(tmp_path, *QUICK, job=[sys.executable, PLAIN, how, launcher]), how)
    assert not any(psutil.pid_exists(rank["pid"]) for rank in node_record(tmp_path)["ranks"])


@pytest.mark.parametrize("how", ["hold_gil", "stop"])
def test_under_python_3_8(tmp_path, oldest_python, how):
    assert_second_worker_is_stuck(*watch(tmp_path, *QUICK, job=[oldest_python, PLAIN, how]), how)


def test_workers_are_numbered_across_nodes(tmp_path):
    env = {"DMLC_WORKER_ID": "2", "BYTEPS_LOCAL_SIZE": "3"}
    _, diagnosis = watch(tmp_path, *QUICK, job=[sys.executable, PLAIN, "stall", "byteps"], env=env)
    assert (causes(diagnosis), diagnosis["findings"][0]["nodes"]) == ([("rank-stalled", [7])], [2])


def test_a_python_that_ignores_the_hooks(tmp_path):
    assert_second_worker_is_stuck(*watch(tmp_path, *QUICK, job=[sys.executable, "-I", PLAIN, "stall"]), "stall")


@pytest.mark.parametrize("name", SLOW_JOBS)
def test_a_slow_job_is_left_alone(tmp_path, name):
    code, diagnosis = watch(tmp_path, *QUICK, job=python(FOR_A_WHILE + SLOW_JOBS[name]))
    assert (code, diagnosis["status"]) == (0, "healthy")


def test_a_job_that_only_spins_is_reported_in_the_end(tmp_path):
    code, diagnosis = watch(tmp_path, "--hang-after", "0.4", "--kill", job=python("while True: pass"))
    assert (code, causes(diagnosis)) == (1, [("rank-stalled", [0])])


def test_without_kill_the_job_may_recover(tmp_path):
    process = start(tmp_path, "--hang-after", "1", job=python("print(input())"))
    assert "rank-stalled" in read_until(process.stderr, "evidence is in")
    done = finish(process, "go on\n")
    assert (done.returncode, done.stdout) == (0, "go on\n")
    assert node_record(tmp_path)["ranks"] == []


def test_giving_up_on_a_hang_keeps_its_evidence(tmp_path):
    process = start(tmp_path, "--hang-after", "1", job=python("import time; time.sleep(600)"))
    read_until(process.stderr, "evidence is in")
    process.send_signal(signal.SIGINT)
    done = finish(process)
    assert done.returncode == 130
    assert "cause: rank-stalled" in done.stderr
    assert [rank["state"] for rank in node_record(tmp_path)["ranks"]] == ["running"]


def test_kill_reaches_what_ignores_sigterm_and_forks_away(tmp_path):
    done = finish(start(tmp_path, *QUICK, job=["sh", "-c", "trap '' TERM; (setsid sleep 600 & echo $!); sleep 600"]))
    assert done.returncode == 1
    assert not psutil.pid_exists(int(done.stdout))


TERMINATED_WHILE_REPORTING = """
import os, signal, sys, time
if {chains}:
    before = signal.signal(signal.SIGTERM, lambda *given: (time.sleep(0.3), before(*given), os._exit(7)))
def strike(frame, event, called):
    if event == "c_return" and called is os.write:  # The hooks' last report, as the process ends.
        sys.setprofile(None)
        signal.raise_signal(signal.SIGTERM)
sys.setprofile(strike)
"""


@pytest.mark.parametrize(("chains", "code"), [(False, 128 + signal.SIGTERM), (True, 7)])
def test_a_rank_obeys_sigterm_in_the_middle_of_a_report(tmp_path, chains, code):
    rank = ["env", "RANK=0", "LOCAL_RANK=0", *python(TERMINATED_WHILE_REPORTING.format(chains=chains))]
    done = finish(start(tmp_path, "--hang-after", "10", "--kill", job=["sh", "-c", '"$@"; echo $?', "sh", *rank]))
    assert done.stdout == f"{code}\n"


def test_a_node_waits_while_another_that_shares_its_folder_gets_on(tmp_path):
    waiting = start(tmp_path, "--hang-after", "2", "--kill", job=["head", "-1"])
    working = start(tmp_path, "--hang-after", "2", job=["sh", "-c", "for i in $(seq 20); do echo $i; sleep 0.2; done"])
    read_until(working.stdout, "20")
    assert (finish(waiting, "done\n").returncode, finish(working).returncode) == (0, 0)
    assert len(list(tmp_path.glob("evidence/*/node.json"))) == 2
