"""The job must not notice that it is watched: streams, signals, exit codes and its environment."""

import json
import os
import pty
import re
import signal
import subprocess
import sys

import pytest

from tests.detect.logs.samples import OUT_OF_MEMORY
from tests.watch.harness import FAULTBOX, JOBS, causes, finish, node_record, python, read_until, start, watch

pytestmark = pytest.mark.job

ECHO = python("import sys; print(input()); print('to stderr', file=sys.stderr); sys.exit(7)")
RULE = """
version: 1
rules:
  - id: licence-refused
    kind: team/licence
    patterns: [licence server refused]
    explanation: The licence server said no.
    advice: Renew the licence.
    examples: {match: [licence server refused us], no_match: [licence server is up]}
"""
COUNTS_SIGNALS = """
import signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [{number}])
print("ready")
signal.sigwait([{number}])
sys.exit(41 + bool(signal.sigtimedwait([{number}], 0.5)))
"""


def test_streams_and_exit_code(tmp_path):
    done = finish(start(tmp_path, job=ECHO), "typed\n")
    assert (done.returncode, done.stdout) == (7, "typed\n")
    assert done.stderr.startswith("to stderr\n")
    assert "exited with code 7" in done.stderr
    [log] = tmp_path.glob("evidence/*/launcher.log")
    assert "typed" in log.read_text()


def test_json_has_standard_output_to_itself(tmp_path):
    done = finish(start(tmp_path, "--format", "json", job=["echo", "hello"]))
    assert (done.returncode, json.loads(done.stdout)["status"]) == (0, "healthy")
    assert done.stderr.startswith("hello\n")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_a_signal_arrives_once(tmp_path, number):
    process = start(tmp_path, job=python(COUNTS_SIGNALS.format(number=int(number))))
    read_until(process.stdout, "ready")
    process.send_signal(number)
    assert finish(process).returncode == 41


def test_a_terminal_stays_a_terminal_and_ctrl_c_arrives_once(tmp_path):
    keyboard, terminal = pty.openpty()
    job = python("import os; print('terminal:', os.isatty(1))" + COUNTS_SIGNALS.format(number=2))
    command = ["setsid", "--ctty", "--wait", *FAULTBOX, "watch", "--out", tmp_path, "--", *job]
    process = subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal)
    os.close(terminal)
    with os.fdopen(keyboard, newline="") as screen:
        assert read_until(screen, "ready") == "terminal: True\r\nready\r\n"
        os.write(keyboard, b"\x03")
        assert process.wait(60) == 41


def test_a_reader_that_leaves_breaks_the_jobs_pipe(tmp_path):
    process = start(tmp_path, job=["yes"])
    process.stdout.close()
    assert process.wait(60) == 128 + signal.SIGPIPE


def test_a_flood_passes_whole_and_is_kept_in_part(tmp_path):
    done = finish(start(tmp_path, job=python("print(('x' * 1023 + '\\n') * (90 << 10) + 'the end')")))
    assert len(done.stdout) == (90 << 20) + len("the end\n")
    [log] = tmp_path.glob("evidence/*/launcher.log")
    before, left_out, after = re.split(r"\[faultbox left out (\d+) bytes\]\n", log.read_text())
    assert len(before) + len(after) < 20 << 20
    assert (len(before) + int(left_out) + len(after), after[-8:]) == (len(done.stdout), "the end\n")


@pytest.mark.parametrize(
    ("error", "kind"), [(OUT_OF_MEMORY, "gpu-out-of-memory"), ("the licence server refused us", "team/licence")]
)
def test_a_cause_in_the_middle_of_long_output_is_kept(tmp_path, error, kind):
    (tmp_path / "licence.yaml").write_text(RULE)
    job = [sys.executable, JOBS / "fails_in_the_middle.py", error]
    _, diagnosis = watch(tmp_path / "out", "--rules", str(tmp_path / "licence.yaml"), job=job)
    assert [found for found, _ in causes(diagnosis)] == [kind]
    [quote] = diagnosis["findings"][0]["evidence"]
    [log] = tmp_path.glob("out/evidence/*/launcher.log")
    assert log.read_text().splitlines()[quote["line"] - 1] == f"[rank1]: {error}"


def test_the_users_sitecustomize_and_dump_path_stand(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('mine')")
    job = python("import os; print([value for name, value in os.environ.items() if name.endswith('_TEMP_FILE')])")
    env = {"PYTHONPATH": str(tmp_path), "TORCH_NCCL_DEBUG_INFO_TEMP_FILE": "/dumps/"}
    assert finish(start(tmp_path, job=job, env=env)).stdout.endswith("mine\nmine\n['/dumps/']\n")


def test_only_relevant_variables_are_kept(tmp_path):
    watch(tmp_path, job=["true"], env={"NCCL_DEBUG": "WARN", "NCCL_API_KEY": "hunter2", "EDITOR": "ed"})
    kept = node_record(tmp_path)["env"]
    assert kept["NCCL_DEBUG"] == "WARN"
    assert not kept.keys() & {"NCCL_API_KEY", "EDITOR", "PATH"}


def test_a_crash_of_a_single_process(tmp_path):
    code, diagnosis = watch(tmp_path, job=python("import os; os.kill(os.getpid(), 9)"))
    assert (code, causes(diagnosis)) == (137, [("rank-killed", [0])])


def test_own_rules(tmp_path):
    (tmp_path / "rules").mkdir()
    (tmp_path / "rules/licence.yaml").write_text(RULE)
    job = ["sh", "-c", "echo licence server refused us; exit 1"]
    assert causes(watch(tmp_path, "--rules", str(tmp_path / "rules"), job=job)[1]) == [("team/licence", [])]


@pytest.mark.parametrize(
    ("options", "program", "message"),
    [
        ([], "no-such-program", "cannot run 'no-such-program': no such program"),
        (["--hang-after", "0"], "echo", "positive number of seconds"),
        (["--hang-after", "nan"], "echo", "positive number of seconds"),
        (["--rules", "no-such-folder"], "echo", "no-such-folder"),
        (["--out", os.devnull], "echo", "cannot be written"),
    ],
)
def test_bad_input_is_refused_before_the_job_starts(tmp_path, options, program, message):
    done = finish(start(tmp_path, *options, job=[program, "ran"]))
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_the_hooks_survive_a_script_that_replaces_pythonpath(tmp_path):
    watch(tmp_path, job=["sh", "-c", f"PYTHONPATH=. RANK=3 LOCAL_RANK=0 {sys.executable} -c pass"])
    assert [life["rank"] for life in node_record(tmp_path)["ranks"]] == [3]


def test_a_job_that_escapes_the_hooks_is_told_how(tmp_path):
    done = finish(start(tmp_path, job=["env", "-i", *python("import time, torch; time.sleep(1.5)")]))
    assert done.returncode == 0
    assert "ran torch without faultbox's hooks, because its environment was cleared" in done.stderr
