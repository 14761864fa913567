"""What tests of the whole product share. They drive the real command, and `tiers.py` says which may start jobs."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from faultbox.gpu import nccl
from faultbox.runtimes import host
from tests.forked_command import run_module
from tests.tiers import may_start_jobs

pytest_plugins = ["tests.tiers"]

ROOT = Path(__file__).resolve().parent.parent
COMMAND = [sys.executable, "-m", "faultbox"]

os.environ["CUDA_VISIBLE_DEVICES"] = ""  # The tests are the same on every machine. `make test-gpu` uses real GPUs.
os.environ.pop("PYTHONUNBUFFERED", None)  # Many images set it, and it would hide output lost in a buffer.
# After `make test &` Ctrl-C is ignored, and so it would be by the commands that tests send it to.
signal.signal(signal.SIGINT, signal.default_int_handler)


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def results(self):
        """Of `run` or `replay` with `--format json`, by name."""
        return {result["name"]: result for result in self.json["scenarios"]}


def run_faultbox(*arguments, cwd, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], cwd=cwd, capture_output=True, text=True, timeout=1200, **options
    )
    if "does not let faultbox make namespaces" in done.stderr and not os.environ.get("CI"):
        pytest.skip(done.stderr)
    return Outcome(done.returncode, done.stdout, done.stderr)


@pytest.fixture
def faultbox(tmp_path, request):
    """Run the command in this test's own folder. It takes the keywords `cwd`, `env` and `input` of `subprocess.run`."""

    def run(*arguments, cwd=tmp_path, **options):
        if may_start_jobs(request.node):
            return run_faultbox(*arguments, cwd=cwd, **options)
        done = run_module("faultbox", *arguments, cwd=cwd, **options)
        return Outcome(done.returncode, done.stdout, done.stderr)

    return run


@pytest.fixture
def gpus_that_work(tmp_path, monkeypatch):
    """For GPUs that are only listed: faultbox's trial of them succeeds."""
    (tmp_path / "trial").mkdir()
    (tmp_path / "trial/sitecustomize.py").write_text(
        "import os, sys\nif sys.orig_argv[-1].endswith('try_gpu.py'):\n    os._exit(0)"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "trial"))


@pytest.fixture(scope="session")
def interpreter():
    return host.describe(sys.executable)


@pytest.fixture(scope="session")
def built_nccl(interpreter, jobs):
    """`make test` builds it where it can."""
    found = nccl.find(interpreter)
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"NCCL is not built; {nccl.remedy(interpreter)}")
    return found


@pytest.fixture
def run(submit, jobs):
    """Write scenarios, given as YAML or as data, and run them in namespaces. Their bundles go to `out`."""
    return submit


@pytest.fixture
def submit(faultbox, tmp_path):
    """As `run`, for scenarios that are refused before any job starts."""

    def run(scenarios, *options, **keywords):
        folder = tmp_path / "scenarios"
        folder.mkdir(exist_ok=True)
        for name, scenario in scenarios.items():
            (folder / f"{name}.yaml").write_text(scenario if isinstance(scenario, str) else json.dumps(scenario))
        return faultbox("run", folder, "--runtime=namespaces", "--out=out", "--format=json", *options, **keywords)

    return run
