"""Reading a batch script, and the words of Slurm's commands."""

import json
import random

import pytest

from faultbox.node.batch import hostlists
from faultbox.node.batch.options import OF_SRUN, Unsupported, parse
from faultbox.plumbing.errors import InputError
from faultbox.scenario.loading import load_one
from faultbox.scenario.writing import as_yaml


@pytest.fixture
def load(tmp_path):
    def scenario(options, faults=(), text=None, **job):
        (tmp_path / "job.sbatch").write_bytes((text or f"#!/bin/sh\n#SBATCH {options}\nsrun true\n").encode())
        keys = {"job": {"batch": "job.sbatch", **job}, "faults": faults, "expect": []}
        (tmp_path / "job.yaml").write_text(json.dumps(keys))
        return load_one(tmp_path / "job.yaml")

    return scenario


@pytest.mark.parametrize(
    ("options", "job", "nodes", "ranks_per_node", "tasks"),
    [
        ("-N 3 --gpus-per-node=h100:4", {}, 3, 4, 3),
        ("--nodes=2-8 --gres=gpu:a100:3,nvme:1", {}, 2, 3, 2),
        ("--gres=gpu:2080ti", {}, 1, 1, 1),
        ("--gres=nvme:4,gpu", {}, 1, 1, 1),
        ("-N2 --gpus=8 --ntasks=8", {}, 2, 4, 8),
        ("-n 12 --tasks-per-node 4 --gpus-per-task=1", {}, 3, 4, 12),
        ("-N2 --ntasks-per-node=3", {}, 2, 3, 6),
        ("-N2 --ntasks-per-node=1 --exclusive", {}, 2, 2, 2),
        ("-N512 --ntasks-per-node=8 --gres=gpu:8", {"nodes": 1, "ranks_per_node": 2}, 1, 2, 2),
        ("-N64 -n512 --gpus-per-node=8", {"nodes": 2}, 2, 8, 16),
        ("-N64 --ntasks-per-node=1 --gpus-per-task=8", {"nodes": 2, "ranks_per_node": 3}, 2, 3, 2),
    ],
)
def test_the_script_gives_the_size_that_the_scenario_does_not(load, options, job, nodes, ranks_per_node, tasks):
    scenario = load(options, **job)
    assert (scenario.job.nodes, scenario.job.ranks_per_node) == (nodes, ranks_per_node)
    assert scenario.batch.tasks_in(scenario.job) == tasks
    scenario.path.write_text(as_yaml(scenario))
    assert load_one(scenario.path).job == scenario.job


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"options": "--array=0-3"}, "line 2: --array is not supported"),
        ({"options": "hetjob"}, "line 2: hetjob is not supported"),
        ({"options": "--nodes=$N"}, "--nodes=$N is not supported"),
        ({"options": "--nodes"}, "--nodes needs a value"),
        ({"options": "-J 'open"}, "line 2: No closing quotation"),
        ({"options": "-D /data"}, "job.folder"),
        ({"options": "-N 4000"}, "4,000 nodes are more than the limit"),
        ({"options": "--gres=gpu:99"}, "99 GPUs on a node"),
        ({"text": "srun true\n"}, "does not start with #!"),
        ({"text": "#!/bin/sh\r\nsrun true\r\n"}, "DOS line breaks"),
        ({"text": "#!/bin/sh\rsrun true\r"}, "carriage returns"),
        ({"batch": "absent.sbatch"}, "no such script"),
        ({"command": "true"}, "not command and batch"),
        ({"max_restarts": 1}, "put it in the batch script itself"),
        ({"faults": [{"type": "absent-node", "node": 1}]}, "a batch script does that itself"),
        ({"faults": [{"type": "fill-disk"}]}, "nodes share theirs"),
    ],
)
def test_what_cannot_run_is_refused_by_name(load, keys, message):
    with pytest.raises(InputError) as refusal:
        load(**{"options": "-N2", **keys})
    assert message in str(refusal.value)


def test_options_end_at_the_command():
    words = ["-lK", "-n4", "--exclusive", "--cpu_bind", "none", "python", "-n", "5"]
    options = {"label": "", "kill-on-bad-exit": "", "ntasks": "4", "exclusive": "", "cpu-bind": "none"}
    assert parse(words, OF_SRUN) == (options, ["python", "-n", "5"])


@pytest.mark.parametrize("word", ["--pty", "--mpi=pmix", "--distribution=cyclic", "--gpu-bind=map_gpu:0,1", "-Z"])
def test_an_option_that_would_change_a_step_is_refused(word):
    with pytest.raises(Unsupported, match=f"^{word} is not supported"):
        parse([word, "true"], OF_SRUN)


@pytest.mark.parametrize("seed", range(5))
def test_a_list_of_hosts_survives_compression(seed):
    dice = random.Random(seed)
    for _ in range(200):
        numbers = ["", "8", "9", "10", "11", "08", "09", "010", "099", "100"]
        hosts = [dice.choice(["a", "a", "gpu-1-"]) + dice.choice(numbers) for _ in range(dice.randrange(9))]
        assert hostlists.expand(hostlists.compress(hosts)) == hosts


@pytest.mark.parametrize("hostlist", ["a[1-", "a[3-1]", "a[x]", "a[0-99999999]", "a[0-999]b[0-999]"])
def test_a_broken_list_of_hosts_is_refused(hostlist):
    with pytest.raises(ValueError, match=r"Invalid|Too many"):
        hostlists.expand(hostlist)
