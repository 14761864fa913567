"""The top-level scenarios as plain processes, and as a user who is not root."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest

from tests.conftest import ROOT, Outcome
from tests.helpers import after_ranks, not_passed

TOP_LEVEL = ["-k", "not /", "--format=json"]
SYSTEM_PYTHON = Path(f"/usr/bin/python3.{sys.version_info.minor}")


@pytest.mark.job
def test_process_skips_only_what_needs_its_own_network(faultbox):
    outcome = faultbox("run", ROOT / "scenarios", "--runtime=process", *TOP_LEVEL)
    ((name, problems),) = not_passed(outcome).items()
    assert (name, outcome.results[name]["verdict"]) == ("mismatched-nic", "skip")
    assert problems[0].endswith("use --runtime namespaces")


def test_a_node_has_no_route_out(run, tmp_path):
    outcome = run({"routes": {"job": {"command": after_ranks("cat /proc/net/route")}, "expect": []}})
    assert not_passed(outcome) == {}
    routes = (tmp_path / "out/routes/evidence/node0/launcher.log").read_text().splitlines()[1:]
    assert [route.split()[:2] for route in routes] == [["eth0", "004DA8C0"]]  # 192.168.77.0, and no default.


@pytest.mark.skipif(os.geteuid() != 0, reason="every other test runs without root already")
@pytest.mark.skipif(not SYSTEM_PYTHON.exists() and not os.environ.get("CI"), reason=f"needs {SYSTEM_PYTHON}")
@pytest.mark.job
def test_namespaces_need_no_root():
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        shutil.chown(home, "nobody")
        # The checkout and its packages may lie where only root can look.
        script = f"""set -e
            mkdir source packages; mount --bind "$1" source; mount --bind "$2" packages; shift 2
            exec setpriv --reuid=nobody --regid=nogroup --clear-groups {SYSTEM_PYTHON} -m faultbox "$@"
        """
        environment = {"PATH": "/usr/bin:/bin", "HOME": home, "PYTHONPATH": f"{home}/source:{home}/packages"}
        command = ["unshare", "--mount", "sh", "-c", script, "sh", ROOT, sysconfig.get_path("purelib")]
        done = subprocess.run(
            [*command, "run", "source/scenarios", "--runtime=namespaces", *TOP_LEVEL],
            cwd=home,
            env=environment | {"CUDA_VISIBLE_DEVICES": ""},
            capture_output=True,
            text=True,
        )
        outcome = Outcome(done.returncode, done.stdout, done.stderr)
        assert not_passed(outcome) == {}
        assert len(outcome.results) == 7
        assert Path(home, outcome.results["healthy"]["bundle"]).owner() == "nobody"


@pytest.mark.job
def test_doctor_says_what_works_and_how_to_get_the_rest(faultbox):
    outcome = faultbox("doctor", "--format=json", env=os.environ | {"DOCKER_HOST": "unix:///no/such.sock"})
    checks = {check["name"]: check for check in outcome.json["checks"]}
    assert outcome.code == 0
    assert [checks[name]["ok"] for name in ("torch", "process", "docker", "real GPUs")] == [True, True, False, False]
    assert "/no/such.sock" in checks["docker"]["detail"]
