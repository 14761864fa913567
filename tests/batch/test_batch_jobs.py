"""Jobs that a batch script starts."""

import json
import shutil

import pytest

from tests.conftest import ROOT
from tests.helpers import log_of, nodes_of, not_passed, processes_started_with
from tests.runtimes.docker.conftest import engine  # noqa: F401

TWO_NODES = "#!/bin/bash\n#SBATCH --nodes=2\n"
MASTER = "export MASTER_ADDR=$(scontrol show hostnames | head -n 1) MASTER_PORT=29500\n"
TORCHRUN = "torchrun --nnodes 2 --nproc_per_node 1 --master_addr node0 --node_rank {} train.py"
SRUN_TORCHRUN = f"bash -c '{TORCHRUN.format('$SLURM_NODEID')}'"
EMPTY_RANKS = "srun bash -c 'RANK=$SLURM_PROCID LOCAL_RANK=0 python3 -c pass'\n"
KILL = {"faults": [{"type": "kill-rank", "rank": 1, "step": 3}], "expect": [{"kind": "rank-killed", "ranks": [1]}]}


@pytest.fixture
def batch(run, tmp_path, monkeypatch):
    """Runs a script for two nodes of one rank, beside `train.py`."""
    monkeypatch.chdir(tmp_path)

    def run_script(text, *options, job=(), **keys):
        (tmp_path / "scenarios").mkdir(exist_ok=True)
        shutil.copy(ROOT / "tests/batch/scripts/train.py", tmp_path / "scenarios")
        (tmp_path / "scenarios/job.sbatch").write_text(TWO_NODES + text)
        job = {"batch": "job.sbatch", "ranks_per_node": 1, "deadline": 200, **dict(job)}
        outcome = run({"job": {"job": job, "expect": [], **keys}}, *options)
        assert outcome.out, outcome.err
        return outcome.results["job"]

    return run_script


def assert_passed(result):
    assert result["verdict"] == "pass", (result["problems"], log_of(result["bundle"], "node0/launcher.log"))


def test_the_example_passes(faultbox, built_nccl, tmp_path):
    outcome = faultbox("run", ROOT / "examples/batch", "--runtime=namespaces", "--format=json")
    assert not_passed(outcome) == {}
    nodes = nodes_of(tmp_path / outcome.results["killed"]["bundle"])
    assert [[rank["rank"] for rank in node["ranks"]] for node in nodes] == [[0], [1]]
    assert all(node["launcher"]["exit_code"] for node in nodes)


@pytest.mark.slow
def test_a_fault_finds_a_rank_that_is_a_task(batch):
    result = batch(f"#SBATCH --ntasks-per-node=1\n{MASTER}srun -K python train.py", **KILL)
    assert_passed(result)
    assert "rank 1 step 2" in log_of(result["bundle"], "node1/rank1.log")
    assert "srun: error: node1: task 1: Killed" in log_of(result["bundle"], "node0/launcher.log")


CHORES = f"""#SBATCH --ntasks-per-node=2
set -e
echo "arguments: $*; own: $(ssh node1 'echo $OWN')"
srun -n2 sh -c 'echo "own: $OWN"'
echo "read: $(ssh -o StrictHostKeyChecking=no me@node1 cat "$PWD/large" | wc -c)"
echo 'echo "input on $(hostname), job: $SLURM_JOB_ID."; exit 9' | ssh node1 bash -s >answer || echo "$? $(cat answer)"
ssh login.invalid true || echo "refused with $?"
head -c 3000000 /dev/zero | srun -n2 cat | wc -c
srun -n2 sh -c 'echo "into a file"' >file
srun -n2 sh -c 'setsid sleep 600 & echo $! >left-$SLURM_PROCID'
srun -n2 sh -c 'sleep 0.2; kill -0 $(cat left-$SLURM_PROCID)' 2>/dev/null || echo "nothing is left"
ssh node1 'sleep 600 >/dev/null 2>&1 &'
{EMPTY_RANKS.replace("srun", "srun -n2")}
srun -n2 sleep 600 &
ssh node1 false || true
"""


@pytest.mark.parametrize("runtime", ["namespaces", pytest.param("docker", marks=pytest.mark.docker)])
def test_chores_reach_the_nodes_and_leave_nothing(batch, tmp_path, monkeypatch, request, runtime):
    if runtime == "docker":
        request.getfixturevalue("engine")
    monkeypatch.setenv("STARTED_BY", str(tmp_path))
    (tmp_path / "scenarios").mkdir()
    (tmp_path / "scenarios/large").write_bytes(bytes(17 << 20))  # Too large to be copied.
    job = {"args": ["a b", 3], "env": {"OWN": "any"}, "per_node": {1: {"env": {"OWN": "second"}}}}
    result = batch(CHORES, f"--runtime={runtime}", job=job)
    assert_passed(result)
    assert log_of(result["bundle"], "node0/launcher.log").splitlines() == [
        "arguments: a b 3; own: second",
        "own: any",
        f"read: {17 << 20}",
        "9 input on node1, job: .",
        "ssh: Could not resolve hostname login.invalid: the job's nodes are node0, node1",
        "refused with 255",
        "6000000",
        "into a file",
        "nothing is left",
    ]
    assert log_of(result["bundle"], "node1/launcher.log").splitlines() == ["own: second", "into a file"]
    assert processes_started_with("STARTED_BY", str(tmp_path)) == []


def test_each_task_sees_its_own_gpus(batch):
    show = "sh -c 'echo $SLURM_PROCID=${CUDA_VISIBLE_DEVICES-all}' | sort | xargs\n"
    text = f"#SBATCH --ntasks-per-node=2 --gpus-per-task=4\nsrun {show}srun --gpu-bind=none {show}"
    result = batch(text, job={"ranks_per_node": 4, "backend": "nccl"})
    assert log_of(result["bundle"], "node0/launcher.log").splitlines() == [
        "0=0,1 1=2,3 2=0,1 3=2,3",
        "0=0,1,2,3 1=0,1,2,3 2=0,1,2,3 3=0,1,2,3",
    ]


def test_what_is_not_supported_ends_the_run_and_is_named(run, tmp_path):
    lines = {
        "srun: --container-image is not": "srun --container-image=pytorch.sqsh true",
        "scontrol: `requeue 1` is not": "scontrol requeue 1",
        "ssh: -J node1 is not": "ssh -J node1 node0 true",
        "sbatch is not": "sbatch next.sbatch",
    }
    for number, line in enumerate(lines.values()):
        (tmp_path / f"{number}.sbatch").write_text(f"{TWO_NODES}{line} || true\n{EMPTY_RANKS}")
    outcome = run({number: {"job": {"batch": f"../{number}.sbatch"}, "expect": []} for number in range(len(lines))})
    for number, message in enumerate(lines):
        result = outcome.results[str(number)]
        assert (result["verdict"], message in json.dumps(result["problems"])) == ("error", True), result["problems"]


def test_a_script_that_fails_by_itself_blames_no_node(batch):
    result = batch("exit 3")
    assert (result["verdict"], result["findings"]) == ("fail", [])


def test_it_is_skipped_where_a_real_cluster_could_be_reached(batch):
    result = batch(EMPTY_RANKS, "--runtime=process")
    assert (result["verdict"], "which `process` cannot give" in json.dumps(result)) == ("skip", True)


HOSTFILE = "scontrol show hostnames | sed 's/$/ slots=1/' >hostfile\n"
MPIRUN = "mpirun --allow-run-as-root --bind-to none -np 2 -x MASTER_ADDR -x MASTER_PORT"
LAUNCHERS = {
    "srun-and-tee": ("srun", f"set -o pipefail\nsrun --label {SRUN_TORCHRUN} 2>&1 | tee train.log"),
    "srun-into-files": ("srun", f"srun --output=%N.log {SRUN_TORCHRUN}"),
    "ssh": ("ssh", f'ssh node1 "cd $PWD && {TORCHRUN.format(1)}" &\n{TORCHRUN.format(0)}'),
    "mpirun-over-srun": ("mpirun", f"{MASTER}{MPIRUN} python train.py"),
    "mpirun-over-ssh": ("mpirun", f"{MASTER}{HOSTFILE}{MPIRUN} --mca plm rsh --hostfile hostfile python train.py"),
    "deepspeed": ("pdsh", f"{HOSTFILE}deepspeed --hostfile hostfile train.py"),
}


@pytest.mark.slow
@pytest.mark.parametrize("keys", [{}, KILL], ids=["healthy", "killed"])
@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_launcher_works_across_nodes(batch, launcher, keys):
    program, text = LAUNCHERS[launcher]
    if program not in ("srun", "ssh") and not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    result = batch(text, **keys)
    assert_passed(result)
    assert [[rank["rank"] for rank in node["ranks"]] for node in nodes_of(result["bundle"])] == [[0], [1]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        ({"type": "preempt-node", "node": 1}, {"kind": "interrupted"}),
        ({"type": "stall-rank", "rank": 3}, {"kind": "rank-stalled", "ranks": [3]}),
        ({"type": "raise-exception", "rank": 2}, {"kind": "user-exception", "ranks": [2]}),
    ],
)
def test_faults_in_a_task_for_each_gpu(batch, fault, finding):
    text = f"#SBATCH --ntasks-per-node=8 --gres=gpu:8\n{MASTER}srun -K python train.py"
    assert_passed(batch(text, job={"ranks_per_node": 2}, faults=[fault | {"step": 3}], expect=[finding]))


@pytest.mark.slow
def test_a_requeue_runs_the_script_again(batch):
    text = f"{MASTER}srun -K python train.py && echo restarts: $(cat done-0 done-1)"
    result = batch(text, job={"requeues": 1}, faults=KILL["faults"], recovery={})
    assert_passed(result)
    assert "restarts: 11" in log_of(result["bundle"], "node0/launcher.log")
