"""The same faults, evidence and verdicts as elsewhere, on two hosts."""

import json
import os
import shutil
from pathlib import Path

import pytest

from faultbox.runtimes.pipe.shipping import LIMIT_MIB
from tests.helpers import after_ranks

pytestmark = pytest.mark.slurm

CATALOGUE = Path(__file__).parents[3] / "scenarios"
ON_SLURM = ("--runtime=slurm", "--format=json")
WRONG_INTERFACE = """
job: {nodes: 2}
faults: [{type: wrong-interface, node: 1, interface: NAME}]
expect: [{kind: nic-mismatch, nodes: [1], facts: {interface: NAME}}]
"""


def nodes_of(result, cwd):
    return [json.loads(path.read_text()) for path in sorted((cwd / result["bundle"]).glob("evidence/*/node.json"))]


def output_of(result, cwd):
    return [path.read_text().split() for path in sorted((cwd / result["bundle"]).glob("evidence/*/launcher.log"))]


def verdicts(outcome):
    return {name: (result["verdict"], *result["problems"]) for name, result in outcome.results.items()}


def test_the_classic_faults_are_named_across_both_nodes(slurm, faultbox, tmp_path):
    names = ["healthy", "port-collision", "invalid-ordinal", "skipped-barrier", "missing-symbol"]
    for interface in ("ib7", "docker0"):  # One that is absent, and a real one that leads nowhere.
        (tmp_path / f"{interface}.yaml").write_text(WRONG_INTERFACE.replace("NAME", interface))

    outcome = faultbox("run", *(CATALOGUE / f"{name}.yaml" for name in names), "ib7.yaml", "docker0.yaml", *ON_SLURM)

    assert verdicts(outcome) == dict.fromkeys([*names, "ib7", "docker0"], ("pass",))
    assert outcome.code == 0
    assert outcome.err.count("Running in Slurm job") == 1
    assert slurm.queue() == []
    for result in outcome.results.values():
        assert (result["runtime"], result["warm"]) == ("slurm", True)
        assert [node["host"] for node in nodes_of(result, tmp_path)] == ["node-b", "node-a"]  # .10 sorts before .9
    for node in nodes_of(outcome.results["healthy"], tmp_path):
        assert (node["master_address"], node["env"]["GLOO_SOCKET_IFNAME"]) == ("192.168.88.10", "ens1")


def test_nothing_needs_a_shared_file_system(slurm, faultbox, unshared, tmp_path):
    (unshared / "job" / "lib").mkdir(parents=True)
    (unshared / "job" / "lib" / "greeting.py").write_text("WORDS = 'from a sibling'\n")
    (unshared / "job" / "data.txt").write_text("and a file")
    (unshared / "job" / "train.py").write_text(
        "from lib.greeting import WORDS\nprint(WORDS, open('data.txt').read())\n"
        "import os\nassert os.path.samefile(os.path.dirname(__file__), '.')\n"
    )
    own = slurm.scenario("own", unshared / "job", script="train.py", ranks_per_node=1)
    collectives = slurm.scenario("collectives", backend="nccl")
    # With these two, the nodes see neither the simulated GPUs' library nor each other's temporary files.
    elsewhere = {"XDG_CACHE_HOME": str(unshared / "cache"), "TMPDIR": str(unshared.parent)}

    outcome = faultbox(
        "run", own, CATALOGUE / "invalid-ordinal.yaml", collectives, *ON_SLURM, env=os.environ | elsewhere
    )

    found = verdicts(outcome)
    assert (found["own"], found["invalid-ordinal"]) == (("pass",), ("pass",))
    logs = (tmp_path / outcome.results["own"]["bundle"]).glob("evidence/*/rank*.log")
    assert [log.read_text() for log in logs] == ["from a sibling and a file\n"] * 2
    assert found["collectives"][0] == "skip"
    assert "cannot cross between separate hosts" in found["collectives"][1]
    assert slurm.ask("srun", "--nodes=2", "ls", "-A", unshared.parent) == []


def test_what_cannot_run_is_skipped_with_the_remedy(slurm, faultbox, unshared):
    with (unshared / "weights.bin").open("wb") as file:
        file.truncate(LIMIT_MIB << 20)
    scenarios = [
        slurm.scenario("fits", command=after_ranks()),
        slurm.scenario("wide", command=after_ranks(), nodes=3),
        slurm.scenario("heavy", unshared, command=after_ranks()),
        slurm.scenario("image", command=after_ranks(), image="pytorch/pytorch"),
        CATALOGUE / "network" / "partition.yaml",
        CATALOGUE / "environment" / "small-shm.yaml",
    ]

    found = verdicts(faultbox("run", *scenarios, *ON_SLURM))

    assert found.pop("fits") == ("pass",)
    assert {verdict for verdict, _ in found.values()} == {"skip"}
    assert "needs 3 nodes, and the allocation has 2; see --slurm-nodes" in found["wide"][1]
    assert "move it to a shared file system" in found["heavy"][1]
    assert "--srun-arg" in found["image"][1]
    assert "a network of its own" in found["partition"][1]
    assert "mounts of its own" in found["small-shm"][1]


def test_small_scenarios_spread_over_the_allocation(slurm, faultbox, tmp_path):
    for name, other in ("ab", "ba"):  # Each ends only if the other is running too.
        meet = f"touch {tmp_path}/{name}; until [ -e {tmp_path}/{other} ]; do sleep 0.1; done"
        slurm.scenario(name, nodes=1, command=after_ranks(meet), deadline=60)

    outcome = faultbox("run", "a.yaml", "b.yaml", "--slurm-nodes=2", *ON_SLURM)

    assert verdicts(outcome) == {"a": ("pass",), "b": ("pass",)}
    assert {nodes_of(result, tmp_path)[0]["host"] for result in outcome.results.values()} == {"node-a", "node-b"}


def test_an_arrays_shards_replay_as_one_report(slurm, faultbox, tmp_path):
    (tmp_path / "suite").mkdir()
    for name in "ab":
        slurm.scenario(name, tmp_path / "suite", command=after_ranks())
    slurm.scenario("c", tmp_path / "suite", command=after_ranks(), expect=[{"kind": "port-collision"}])
    shard = slurm.command("suite", "--shard=$SLURM_ARRAY_TASK_ID/2", "--out=shards/$SLURM_ARRAY_TASK_ID")

    slurm.submit("--array=1-2", "--export=NONE", f"--wrap=SLURM_CONF={os.environ['SLURM_CONF']} {' '.join(shard)}")
    slurm.wait_until(lambda: not slurm.queue())
    shutil.rmtree(tmp_path / "suite")
    outcome = faultbox("replay", "shards", "--format=json")

    found = sorted((Path(result["bundle"]).parts[-2:], result["verdict"]) for result in outcome.json["scenarios"])
    assert found == [(("1", "a"), "pass"), (("1", "c"), "fail"), (("2", "b"), "pass")]
    assert outcome.code == 1


@pytest.mark.parametrize(("granted", "mode"), [("4,5", "real"), ("5", "shared"), (None, "none")])
def test_gpus_are_those_that_the_step_is_given(slurm, faultbox, gpus_that_work, tmp_path, granted, mode):
    scenario = slurm.scenario(
        "gpus", backend="auto", command=after_ranks('echo "[$CUDA_VISIBLE_DEVICES]" $SLURM_NTASKS')
    )
    options = [f"--srun-arg=--task-prolog={tmp_path}/grant"] if granted else []
    (tmp_path / "grant").write_text(f"#!/bin/sh\necho export CUDA_VISIBLE_DEVICES={granted}\necho print Welcome\n")
    (tmp_path / "grant").chmod(0o755)

    outcome = faultbox("run", scenario, *options, *ON_SLURM, env=os.environ | {"CUDA_VISIBLE_DEVICES": "0,1"})

    assert outcome.results["gpus"]["gpu_mode"] == mode
    assert output_of(outcome.results["gpus"], tmp_path) == [[f"[{granted or ''}]"]] * 2
