"""No fault damages a file that outlives the run."""

import importlib
import json
import shutil
from pathlib import Path

import pytest

from tests.helpers import not_passed

SCRIPT = Path(__file__).with_name("jobs") / "saves.py"
KILL = {"type": "kill-rank", "rank": 0, "during": "save"}
CORRUPT = {"type": "corrupt-checkpoint"}
NAN = {"type": "nan-gradient", "rank": 0, "step": 1}
KILLED = [{"kind": "rank-killed"}]


@pytest.fixture
def saving(tmp_path):
    """A scenario whose job saves over a checkpoint of the user's, and that checkpoint."""
    (tmp_path / "scenarios").mkdir()
    shutil.copy(SCRIPT, tmp_path / "scenarios")

    def saving(name, how, *faults, expect=(), **job):
        (real := tmp_path / "kept" / name / "last.pt").parent.mkdir(parents=True)
        real.write_text("mine")
        job = {"script": "saves.py", "args": [how, str(real)], "backend": "gloo", "ranks_per_node": 1} | job
        return {"job": job, "faults": faults, "expect": expect}, real

    return saving


def torch():
    """Imported late, so that collecting the tests does not wait for it."""
    return importlib.import_module("torch")


def is_sound(path):
    state = torch().load(path)
    return all(state[name].isfinite().all() for name in ("weight", "bias"))


@pytest.mark.parametrize("runtime", ["namespaces", "process"])
def test_a_save_beside_the_script_is_struck_and_the_real_file_is_not(run, saving, tmp_path, runtime):
    (real := tmp_path / "scenarios/last.pt").write_text("mine")
    scenario, _ = saving("job", "", KILL | {"occurrence": 2}, expect=KILLED, args=["beside", "last.pt"])
    assert not_passed(run({"job": scenario}, f"--runtime={runtime}")) == {}
    assert real.read_text() == "mine"


def test_a_fault_that_would_strike_any_other_file_is_refused_before_it_is_written(run, saving):
    cases = {
        "kill": ("plain", KILL),
        "stall": ("plain", KILL | {"type": "stall-rank"}),
        "corrupt": ("plain", CORRUPT),
        "nan": ("plain", NAN),
        "symlink": ("symlink", CORRUPT),
        "safetensors": ("safetensors", KILL),
        "sharded": ("sharded", KILL),
        "moved": ("moved", CORRUPT),
        "copied": ("copied", CORRUPT),
        "copied-nan": ("copied", NAN),
    }
    made = {name: saving(name, *case) for name, case in cases.items()}
    made["with-a-peer"] = saving("with-a-peer", "plain", KILL, ranks_per_node=2)
    outcome = run({name: scenario for name, (scenario, _) in made.items()})
    assert outcome.code == 3
    for name, (scenario, real) in made.items():
        (problem,) = outcome.results[name]["problems"]
        assert problem.startswith(f"{scenario['faults'][0]['type']} was refused: "), name
        assert str(real.parent) in problem
        assert "save by a relative path" in problem
        assert [file.read_bytes() for file in real.parent.iterdir()] == [b"mine"], name


def test_a_hard_link_leads_out_too(run, saving):
    scenario, real = saving("job", "hardlink", CORRUPT)
    (problem,) = not_passed(run({"job": scenario}, "--runtime=process"))["job"]
    assert "corrupt-checkpoint was refused" in problem
    assert real.read_text() == "mine"


def test_a_file_that_the_job_has_emptied_already_is_let_finish(run, saving):
    made = {fault["type"]: saving(fault["type"], "opened", fault) for fault in (KILL, CORRUPT, NAN | {"step": 2})}
    outcome = run({name: scenario for name, (scenario, _) in made.items()})
    for name, (_, real) in made.items():
        assert outcome.results[name]["problems"][0].startswith(f"{name} was refused")
        assert is_sound(real)


def test_a_fault_that_strikes_elsewhere_does_not_cut_a_save(run, saving):
    kill = {"type": "kill-rank", "rank": 1, "step": 2}
    made = {how: saving(how, how, kill, expect=KILLED, ranks_per_node=2) for how in ("slowly", "opened-slowly")}
    made["thread"] = saving("thread", "opened-in-a-thread", kill | {"rank": 0}, expect=KILLED)
    assert not_passed(run({name: scenario for name, (scenario, _) in made.items()})) == {}
    for _, real in made.values():
        assert list(real.parent.iterdir()) == [real]
        assert is_sound(real)


def test_a_file_that_the_job_opened_and_never_finished_is_put_back(run, saving):
    kill = {"type": "kill-rank", "rank": 1, "op": "barrier"}
    hows = ("gathered", "pickled", "opened")
    made = {how: saving(how, how, kill, expect=KILLED, ranks_per_node=2) for how in hows}
    for _, real in made.values():
        torch().save({"mine": 1}, real)
    assert not_passed(run({name: scenario for name, (scenario, _) in made.items()})) == {}
    assert [list(torch().load(real)) for _, real in made.values()] == [["mine"], ["mine"], ["weight", "bias"]]
    assert all(list(real.parent.iterdir()) == [real] for _, real in made.values())


@pytest.mark.parametrize("how", ["plain", "copied"])
@pytest.mark.job
def test_explore_draws_no_fault_that_would_be_refused(faultbox, saving, tmp_path, how):
    scenario, real = saving("job", how)
    (tmp_path / "scenarios/job.yaml").write_text(json.dumps(scenario))
    options = ("--only=kill-rank", "--runs=6", "--seed=1", "--runtime=namespaces", "--format=json")
    outcome = faultbox("explore", "scenarios/job.yaml", *options)
    assert not_passed(outcome) == {}
    assert not any("during" in fault for result in outcome.results.values() for fault in result["faults"])
    assert "outlives the run" in outcome.err
    assert is_sound(real)
