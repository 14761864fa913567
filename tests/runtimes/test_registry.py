"""Another package adds a runtime, with examples/runtime-plugin as that package."""

import os
import re

import pytest

from tests.conftest import ROOT
from tests.helpers import log_of

EXAMPLE = ROOT / "examples/runtime-plugin"


@pytest.mark.job
def test_a_plugin_brings_its_name_and_its_options(faultbox, tmp_path):
    declared = re.search(r'"faultbox.runtimes"\]\n(.*)', (EXAMPLE / "pyproject.toml").read_text())[1]
    (record := tmp_path / "plugin-1.0.dist-info").mkdir()
    (record / "METADATA").write_text("Name: plugin\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text("[faultbox.runtimes]\n" + declared.replace('"', ""))
    (tmp_path / "a.yaml").write_text("job: {command: nice}\nexpect: []")
    env = os.environ | {"PYTHONPATH": f"{tmp_path}:{EXAMPLE}"}

    outcome = faultbox("run", "a.yaml", "--runtime=niced", "--niceness=3", "--out=out", "--format=json", env=env)
    assert outcome.results["a"]["runtime"] == "niced"
    assert log_of(tmp_path / "out/a", "launcher.log") == f"{os.nice(0) + 3}\n"
    assert "--niceness" in faultbox("run", "--help", env=env).out
    assert "niced" in faultbox("doctor", env=env).out
    assert "--niceness goes with --runtime niced" in faultbox("run", "a.yaml", "--niceness=3", env=env).err
