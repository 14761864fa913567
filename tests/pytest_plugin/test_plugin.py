"""The plugin, in projects of its own under a real pytest."""

import os
import subprocess
import sys
from textwrap import dedent
from xml.etree import ElementTree

import pytest

from tests.forked_command import run_module
from tests.tiers import may_start_jobs

LOG = "[rank3]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.\n"
MATRIX = """
matrix: {rank: [0, 1]}
job: {backend: gloo}
faults: [{type: kill-rank, rank: $rank, step: 2}]
expect: [{kind: rank-killed, ranks: [0]}]
"""
# Only the plugins that a test names are loaded, whatever else is installed.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
ENVIRONMENT |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "faultbox.pytest_plugin", "COLUMNS": "200"}


class Project:
    def __init__(self, folder, is_forked):
        self.folder, self.is_forked = folder, is_forked
        self.write("pytest.ini", "[pytest]")

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text))

    def write_case(self, name, scenario):
        self.write(f"{name}/evidence/job.log", LOG)
        self.write(f"{name}/scenario.yaml", scenario)

    def pytest(self, *arguments):
        command = ["pytest", "--strict-markers", "-Werror", *arguments]
        if self.is_forked:
            return run_module(*command, cwd=self.folder, env=ENVIRONMENT)
        options = {"cwd": self.folder, "env": ENVIRONMENT, "capture_output": True, "text": True}
        return subprocess.run([sys.executable, "-m", *command], **options)

    def collect(self, *arguments):
        return [line for line in self.pytest("--collect-only", "-q", *arguments).stdout.splitlines() if "::" in line]

    def outcomes(self, *arguments):
        """Each test's outcome as JUnit has it, and the terminal's output."""
        done = self.pytest("--junitxml=junit.xml", "-ra", *arguments)
        outcomes = {}
        for case in ElementTree.parse(self.folder / "junit.xml").iter("testcase"):
            marks = [child for child in case if child.tag != "properties"]
            outcomes[case.get("name")] = marks[0].get("type", marks[0].tag) if marks else "passed"
        return outcomes, done.stdout


@pytest.fixture
def project(tmp_path, request):
    return Project(tmp_path, is_forked=not may_start_jobs(request.node))


def test_another_project_pays_nothing(project):
    project.is_forked = False
    project.write("scenarios/healthy.yaml", "expect: []")
    test = """
        import sys

        def test_imports():
            loaded = {name for name in sys.modules if name.startswith(("faultbox", "msgspec", "yaml", "torch"))}
            assert loaded == {"faultbox", "faultbox.pytest_plugin"}
    """
    project.write("test_own.py", test)
    outcomes, output = project.outcomes()
    assert outcomes == {"test_imports": "passed"}
    assert "faultbox:" not in output


def test_the_option_collects_the_paths_given_and_starts_nothing(project):
    project.write("scenarios/process/kill.yaml", MATRIX)
    project.write("scenarios/.draft.yaml", "not a scenario")
    project.write("mkdocs.yml", "site_name: other")
    project.write_case("scenarios/oom", "expect: []")
    project.write("scenarios/oom/evidence/config.yaml", "not a scenario")
    first, second = (f"scenarios/process/kill.yaml::kill[rank={rank}]" for rank in (0, 1))

    assert project.collect("--faultbox", "scenarios") == ["scenarios/oom/scenario.yaml::oom", first, second]
    assert project.collect("--faultbox", "scenarios", "-k", "process and 1") == [second]
    assert project.collect("--faultbox", first) == [first]
    assert not (project.folder / "faultbox-results").exists()


def test_the_ini_key_adds_to_testpaths(project):
    project.write("pytest.ini", "[pytest]\ntestpaths = tests\nfaultbox_paths = scenarios")
    project.write("tests/test_own.py", "def test_own(): pass")
    project.write("tests/data.yaml", "not a scenario")
    project.write("scenarios/healthy.yaml", "expect: []")

    assert project.collect() == ["tests/test_own.py::test_own", "scenarios/healthy.yaml::healthy"]
    assert project.collect("tests") == project.collect("-m", "not faultbox") == ["tests/test_own.py::test_own"]


def test_earlier_results_are_collected_only_when_named(project):
    project.write("healthy.yaml", "expect: []")
    project.write_case("faultbox-results/pytest/oom", "expect: []")
    assert project.collect("--faultbox", ".") == ["healthy.yaml::healthy"]
    assert project.collect("--faultbox", "faultbox-results") == ["faultbox-results/pytest/oom/scenario.yaml::oom"]


@pytest.mark.parametrize(
    ("ini", "arguments", "message"),
    [
        ("", ["--faultbox"], "--faultbox needs the paths"),
        ("faultbox_paths = absent", [], "absent: no such file or folder"),
        ("faultbox_paths = bad.yaml", [], "bad.yaml:2"),
    ],
)
def test_bad_input_stops_the_run_without_a_traceback(project, ini, arguments, message):
    project.write("pytest.ini", f"[pytest]\n{ini}")
    project.write("bad.yaml", "expect: []\njob: {node: 2}")
    done = project.pytest(*arguments)
    assert done.returncode in (pytest.ExitCode.USAGE_ERROR, pytest.ExitCode.INTERRUPTED)
    assert message in done.stdout + done.stderr
    assert "InputError" not in done.stdout + done.stderr


def test_bundles_are_replayed_without_torch(project):
    project.is_forked = False
    project.write("conftest.py", "import sys; sys.modules['torch'] = None")
    project.write_case("cases/right", "expect: [{kind: gpu-out-of-memory, ranks: [3]}]")
    project.write_case("cases/wrong", "expect: [{kind: disk-full}]")
    project.write_case("cases/gap", "{expect: [{kind: disk-full}], known_gap: No rule yet.}")
    project.write_case("cases/damaged", "expect: [")

    outcomes, output = project.outcomes("--faultbox", "cases")

    assert outcomes == {"right": "passed", "wrong": "failure", "gap": "pytest.xfail", "damaged": "error"}
    assert "expected:  disk-full" in output
    assert "found:     gpu-out-of-memory on rank 3" in output


@pytest.mark.job
def test_verdicts_become_outcomes_in_one_warm_suite(project):
    project.write("s/kill.yaml", MATRIX)
    project.write("s/elsewhere.yaml", "{job: {nodes: 2}, faults: [{type: link-down, node: 1, step: 2}], expect: []}")
    project.write("s/late.yaml", "{job: {command: exit 0}, faults: [{type: kill-rank, rank: 0, step: 1}], expect: []}")
    spy = """
        import psutil

        def pytest_runtest_call():
            with open("servers", "a") as file:
                print(*(child.pid for child in psutil.Process().children()), file=file)
    """
    project.write("conftest.py", spy)

    outcomes, output = project.outcomes("--faultbox", "s", "--faultbox-runtime=process", "--faultbox-backend=gloo")

    assert outcomes == {
        "kill[rank=0]": "passed",
        "kill[rank=1]": "failure",
        "elsewhere": "pytest.skip",
        "late": "error",
    }
    assert "the finding names rank 1" in output
    assert "kill-rank did not fire" in output
    assert "SKIPPED [1] s/elsewhere.yaml:1" in output
    assert "faultbox: 3 with runtime process, backend gloo, gpu_mode none" in output
    first, second = (project.folder / "servers").read_text().splitlines()
    assert first == second != ""


@pytest.mark.job
def test_strict_makes_a_skip_an_error(project):
    project.write("a.yaml", "{job: {nodes: 2}, faults: [{type: link-down, node: 1, step: 2}], expect: []}")
    outcomes, _ = project.outcomes("--faultbox", "a.yaml", "--faultbox-runtime=process", "--faultbox-strict")
    assert outcomes == {"a": "error"}


@pytest.mark.job
def test_xdist_workers_keep_the_bundles_of_namesakes_apart(project):
    project.write("pytest.ini", "[pytest]\ntestpaths = a\nfaultbox_paths = a b")
    for folder in "ab":
        project.write(f"{folder}/healthy.yaml", "{job: {backend: gloo}, expect: []}")

    done = project.pytest("-p", "xdist.plugin", "-n2", "--faultbox-runtime=process", "--faultbox-out=out")

    assert "2 passed" in done.stdout, done.stdout
    assert "faultbox: 2 with runtime process" in done.stdout
    assert len(list(project.folder.glob("out/**/bundle.json"))) == 2
