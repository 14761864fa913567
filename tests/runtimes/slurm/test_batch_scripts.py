"""The same batch scripts under the real Slurm and under faultbox's stand-ins for its commands."""

import shutil
import subprocess

import pytest

from tests.conftest import ROOT
from tests.helpers import log_of, nodes_of

pytestmark = pytest.mark.slurm
SCRIPTS = ROOT / "tests/batch/scripts"


def probed(output):
    return [line for line in output.splitlines() if line.startswith("= ")]


@pytest.mark.parametrize(
    "script",
    ["nodes-only.sbatch", "three-tasks.sbatch", pytest.param("two-tasks-a-node.sbatch", marks=pytest.mark.slow)],
)
def test_variables_output_and_exit_codes_are_slurms(slurm, run, tmp_path, script):
    real = shutil.copytree(SCRIPTS, tmp_path / "real")
    with subprocess.Popen(["sbatch", "--wait", "--output=log", script], cwd=real) as sbatch:
        outcome = run({"probe": {"job": {"batch": script, "folder": str(SCRIPTS)}, "expect": []}})
    bundle = tmp_path / outcome.results["probe"]["bundle"]
    expected = probed((real / "log").read_text())
    assert len(expected) > 40
    assert probed(log_of(bundle, "node0/launcher.log")) == expected
    assert nodes_of(bundle)[0]["launcher"]["exit_code"] == sbatch.returncode
