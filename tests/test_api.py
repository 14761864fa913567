"""The Python API, as a user's program calls it."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from textwrap import dedent

import psutil
import pytest

import faultbox

ROOT = Path(__file__).resolve().parent.parent
LOG = "[rank3]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.\n"
MATRIX = """
matrix: {rank: [0, 1]}
job: {backend: gloo}
faults: [{type: kill-rank, rank: $rank, step: 2}]
expect: [{kind: rank-killed, ranks: [0]}]
"""


def written(path, text):
    path.write_text(dedent(text))
    return path


def python(code, *arguments):
    done = subprocess.run([sys.executable, "-c", dedent(code), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_importing_the_package_loads_nothing_else():
    loaded = python("import faultbox, sys; print(*[m for m in sys.modules if m.startswith(('faultbox', 'msgspec'))])")
    assert loaded == "faultbox"


def test_every_public_name_resolves_and_is_documented():
    manual = (ROOT / "docs/python.md").read_text()
    for name in faultbox.__all__:
        assert getattr(faultbox, name).__doc__
        assert name in dir(faultbox)
        assert f"`{name}" in manual
    assert not hasattr(faultbox, "load_suite")


@pytest.mark.large
def test_type_checkers_see_the_api(tmp_path):
    program = """
        import faultbox

        verdict: str = faultbox.run("a.yaml", runtime="process")[0].verdict
        ranks: list[int] = faultbox.diagnose(["a.log"]).causes[0].ranks
        faultbox.run(faultbox.load_scenario("a.yaml"), backend="mpi")
        faultbox.rnu
    """
    source = written(tmp_path / "program.py", program)
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", f"--cache-dir={tmp_path}", source]
    report = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert [line.split(":")[1] for line in report.splitlines() if ": error:" in line] == ["6", "7"], report


@pytest.mark.job
def test_run_gives_a_result_for_each_scenario_and_leaves_no_process(tmp_path):
    before = set(psutil.Process().children(recursive=True))
    healthy = faultbox.load_scenario(written(tmp_path / "healthy.yaml", "{job: {backend: gloo}, expect: []}"))
    matrix = written(tmp_path / "kill.yaml", MATRIX)

    results = faultbox.run([str(matrix), healthy], out=tmp_path / "out", runtime="process")

    verdicts = [(result.name, result.verdict) for result in results]
    assert verdicts == [("kill[rank=0]", "pass"), ("kill[rank=1]", "fail"), ("healthy", "pass")]
    assert all(isinstance(result, faultbox.Result) and result.runtime == "process" for result in results)
    assert faultbox.diagnose(results[1].bundle).findings == results[1].findings
    assert set(psutil.Process().children(recursive=True)) <= before


@pytest.mark.job
def test_ctrl_c_saves_the_evidence_and_ends_the_job(tmp_path):
    pid_file = tmp_path / "pid"
    script = f"""
        import os, time
        print("under way", flush=True)
        with open({str(pid_file)!r}, "w") as file:
            file.write(str(os.getpid()))
        while True:
            print("still here", flush=True)
            time.sleep(0.1)
    """
    written(tmp_path / "train.py", script)
    written(tmp_path / "long.yaml", "{job: {script: train.py, ranks_per_node: 1, backend: gloo}, expect: []}")
    program = """
        import faultbox, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        faultbox.run("long.yaml", out="out", runtime="process")
    """
    with subprocess.Popen([sys.executable, "-c", dedent(program)], cwd=tmp_path, stderr=subprocess.PIPE) as caller:
        while not (pid_file.exists() and pid_file.read_text()):
            assert caller.poll() is None, caller.stderr.read()
            time.sleep(0.05)
        os.kill(caller.pid, signal.SIGINT)
        assert caller.communicate()[1].rstrip().endswith(b"KeyboardInterrupt")
    assert not psutil.pid_exists(int(pid_file.read_text()))
    assert "under way" in (tmp_path / "out/long/evidence/node0/rank0.log").read_text()
    assert "interrupted" in (tmp_path / "out/long/bundle.json").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "ncl"}, "did you mean 'nccl'"),
        ({"runtime": "proces"}, "did you mean 'process'"),
        ({"match": "kinds"}, "did you mean 'kind'"),
        ({"evidence": "log"}, "did you mean 'logs'"),
        ({"repeat": 0}, "repeat must be at least 1"),
        ({"detector": "./absent"}, "no such command"),
        ({"detector": ["python", "detect.py"]}, "one command line, as a string"),
    ],
)
def test_run_refuses_a_bad_option_before_it_writes_anything(tmp_path, options, message):
    with pytest.raises(faultbox.InputError, match=message):
        faultbox.run(written(tmp_path / "a.yaml", "expect: []"), out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("function", [faultbox.run, faultbox.diagnose])
def test_an_empty_glob_is_refused(tmp_path, function):
    with pytest.raises(faultbox.InputError, match="was given"):
        function(tmp_path.glob("*"))


def test_a_matrix_needs_load_scenarios(tmp_path):
    path = written(tmp_path / "kill.yaml", MATRIX)
    with pytest.raises(faultbox.InputError, match=r"holds 2 scenarios.*load_scenarios"):
        faultbox.load_scenario(path)
    assert [scenario.name for scenario in faultbox.load_scenarios(tmp_path)] == ["kill[rank=0]", "kill[rank=1]"]


def test_a_bad_scenario_is_refused_with_its_line(tmp_path):
    path = written(tmp_path / "a.yaml", "expect: []\njob: {node: 2}")
    with pytest.raises(faultbox.InputError, match=r"a\.yaml:2.*nodes"):
        faultbox.load_scenario(str(path))


def test_diagnose_works_where_torch_cannot_be_imported(tmp_path):
    program = """
        import sys
        sys.modules["torch"] = sys.modules["docker"] = None
        import faultbox
        cause, = faultbox.diagnose(sys.argv[1]).causes
        print(cause.kind, cause.ranks, cause.evidence[0].line)
    """
    assert python(program, written(tmp_path / "job.log", LOG)) == "gpu-out-of-memory [3] 1"
