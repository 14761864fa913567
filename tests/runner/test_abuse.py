"""Break the harness itself."""

import json
import os
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest

from tests.conftest import COMMAND, ROOT, run_faultbox
from tests.helpers import eventually, log_of, nodes_of, not_passed, processes_started_with

# Rank 1 freezes, and its peer waits for as long as the test needs.
HANGS = {
    "job": {"timeout": 600},
    "faults": [{"type": "freeze-rank", "rank": 1, "step": 3}],
    "expect": [{"kind": "rank-stalled"}],
}
RUNTIMES = pytest.mark.parametrize("runtime", ["namespaces", "process"])


class Watched:
    """A place to run faultbox, in which whatever it leaves behind can be found."""

    def __init__(self, folder):
        self.folder, self.temporary = folder, folder / "tmp"
        self.temporary.mkdir()
        self.environment = os.environ | {"TMPDIR": str(self.temporary), "STARTED_BY": str(folder)}

    def processes(self):
        return processes_started_with("STARTED_BY", str(self.folder))

    def leftovers(self):
        links = [link for link in Path("/tmp").glob("faultbox-link-*") if link.resolve().is_relative_to(self.folder)]
        return self.processes() + list(self.temporary.iterdir()) + links

    def start_hanging(self, runtime):
        (self.folder / "1-done.yaml").write_text("expect: []")
        (self.folder / "2-hangs.yaml").write_text(json.dumps(HANGS))
        (self.folder / "3-later.yaml").write_text("expect: []")
        command = [*COMMAND, "run", ".", f"--runtime={runtime}", "--jobs=1", "--out=out", "--format=json"]
        harness = subprocess.Popen(command, cwd=self.folder, env=self.environment, stdout=subprocess.PIPE, text=True)
        stopped = eventually(lambda: [one for one in self.processes() if one.info["status"] == psutil.STATUS_STOPPED])
        return harness, stopped[0]


@pytest.fixture(scope="session")
def namespaces(jobs):
    """Skips where there are none."""
    run_faultbox("run", ROOT / "scenarios/healthy.yaml", "--dry-run", "--runtime=namespaces", cwd=ROOT)


@pytest.fixture
def watched(tmp_path, namespaces):
    place = Watched(tmp_path)
    yield place
    for process in place.processes():
        process.kill()


def verdicts(harness):
    return [result["verdict"] for result in json.loads(harness.communicate()[0])["scenarios"]]


@RUNTIMES
def test_ctrl_c_keeps_the_evidence_and_leaves_nothing(watched, runtime):
    harness, _ = watched.start_hanging(runtime)
    harness.send_signal(signal.SIGINT)
    assert verdicts(harness) == ["pass", "error", "skip"]
    assert harness.returncode == 130
    assert [life["state"] for life in nodes_of(watched.folder / "out/2-hangs")[0]["ranks"]] == ["running", "stopped"]
    assert "step 2/6" in log_of(watched.folder / "out/2-hangs", "rank1.log")
    assert watched.leftovers() == []


@RUNTIMES
def test_sigkill_leaves_no_process_not_even_a_frozen_one(watched, faultbox, runtime):
    harness, _ = watched.start_hanging(runtime)
    harness.kill()
    harness.communicate()
    eventually(lambda: not watched.leftovers(), seconds=5)
    replayed = faultbox("replay", "out", "--format=json").results
    assert {name: result["verdict"] for name, result in replayed.items()} == {"1-done": "pass", "2-hangs": "error"}


@RUNTIMES
def test_a_dead_agent_is_an_error_for_that_scenario_alone(watched, runtime):
    harness, frozen = watched.start_hanging(runtime)
    frozen.parent().parent().kill()
    assert verdicts(harness) == ["pass", "error", "pass"]
    assert harness.returncode == 3
    assert watched.leftovers() == []


def test_clean_removes_a_dead_runs_folder_and_no_other(watched, faultbox):
    (watched.temporary / "faultbox-of-someone-else").mkdir()
    harness, _ = watched.start_hanging("process")
    faultbox("clean", env=watched.environment)
    assert len(list(watched.temporary.iterdir())) == 2
    everything = [psutil.Process(harness.pid), *psutil.Process(harness.pid).children(recursive=True)]
    for action in (psutil.Process.suspend, psutil.Process.kill):
        list(map(action, everything))
    harness.communicate()
    eventually(lambda: not watched.processes())
    assert f"removed {watched.temporary}" in faultbox("clean", env=watched.environment).out
    assert [folder.name for folder in watched.temporary.iterdir()] == ["faultbox-of-someone-else"]


UNRULY = {
    "floods": "for _ in range(200):\n    print(('x' * 1023 + '\\n') * 1024)\nprint('the end')",
    "forks-away": "import os, time\nif not os.fork():\n    os.setsid()\n    os.fork() or time.sleep(3600)",
    "closes-pipes": "import os\nos.closerange(0, 1024)\nos._exit(0)",
    "ignores-sigterm": "import signal\nsignal.signal(signal.SIGTERM, signal.SIG_IGN)\nwhile True:\n    signal.pause()",
}


@RUNTIMES
def test_unruly_jobs_are_contained(watched, run, runtime):
    for name, source in UNRULY.items():
        (watched.folder / f"{name}.py").write_text(source)
    jobs = {name: {"script": f"../{name}.py", "ranks_per_node": 1} for name in UNRULY}
    jobs["ignores-sigterm"]["deadline"] = 3
    scenarios = {name: {"job": job, "expect": []} for name, job in jobs.items()}
    problems = not_passed(run(scenarios, f"--runtime={runtime}", env=watched.environment))
    assert list(problems) == ["ignores-sigterm"]
    assert problems["ignores-sigterm"][-1] == "faultbox stopped the job: it had run for its deadline of 3 s"
    flood = log_of(watched.folder / "out/floods", "rank0.log")
    assert len(flood) < 20 << 20
    assert flood.endswith("the end\n")
    assert watched.leftovers() == []


def test_a_full_disk_is_an_error_and_finished_bundles_stay_whole(watched, tmp_path):
    (tmp_path / "small").mkdir()
    (tmp_path / "1-fits.yaml").write_text("expect: []")
    (tmp_path / "2-too-big.yaml").write_text("job: {command: yes | head -c 4000000}\nexpect: []")
    script = (
        "mount -t tmpfs -o size=1m small small;"
        '"$@" run . --runtime=process --jobs=1 --out=small --format=json >run.json;'
        '"$@" replay small/1-fits'
    )
    replay = subprocess.run(
        ["unshare", "-Urm", "sh", "-c", script, "sh", *COMMAND], cwd=tmp_path, env=watched.environment
    )
    fits, too_big = json.loads((tmp_path / "run.json").read_text())["scenarios"]
    assert (fits["verdict"], too_big["verdict"], replay.returncode) == ("pass", "error", 0)
    assert "No space left on device: 'small/2-too-big/" in too_big["problems"][0]
    assert watched.leftovers() == []


def test_out_replaces_its_own_bundles_and_nothing_else(run, tmp_path):
    (tmp_path / "out/one/evidence").mkdir(parents=True)
    (tmp_path / "out/one/evidence/notes.txt").write_text("mine")
    refused = run({"one": "expect: []"})
    assert refused.code == 2
    assert "faultbox did not write this" in refused.err
    assert (tmp_path / "out/one/evidence/notes.txt").read_text() == "mine"
    assert [run({"one": "expect: []"}, "--out=other").code for _ in range(2)] == [0, 0]


def test_hostile_text_stays_text(run, tmp_path):
    name, message = "$(touch x)`touch x`<b>&\x1b[2J[red]'\"", "\x1b]0;title\x07</failure>[bold]"
    fault = {"type": "raise-exception", "rank": 0, "step": 1, "message": message}
    outcome = run({name: {"faults": [fault], "expect": []}}, "--junit=junit.xml")
    assert outcome.results[name]["verdict"] == "fail"
    assert "\x1b" not in outcome.out + outcome.err
    assert "[red]" in outcome.err
    assert "</failure>[bold]" in ElementTree.parse(tmp_path / "junit.xml").find(".//failure").text
    assert [folder.name for folder in (tmp_path / "out").iterdir()] == ["touch_x_touch_x_b_2J_red"]
    assert list(tmp_path.rglob("x")) == []


@pytest.mark.job
def test_two_commands_at_once_do_not_clash_on_a_shared_network(tmp_path):
    for number in range(3):
        (tmp_path / f"free{number}.yaml").write_text("job: {nodes: 2}\nexpect: []")
        (tmp_path / f"fixed{number}.yaml").write_text("job: {master_port: 28765}\nexpect: []")
    commands = [subprocess.Popen([*COMMAND, "run", ".", "--runtime=process"], cwd=tmp_path) for _ in range(2)]
    assert [command.wait() for command in commands] == [0, 0]
    assert len(list((tmp_path / "faultbox-results").iterdir())) == 2
