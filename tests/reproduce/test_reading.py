"""What is read from a report, and how the scenario says so."""

import pytest

from faultbox.detect import load_rules
from faultbox.reproduce.report_text import open_report
from tests.reproduce import reports
from tests.watch.test_launched_again import write

KILLED = reports.died(-9, rank=0, local_rank=0)


def readings(plan):
    return {reading.name: reading.value for reading in plan.untried.read}


@pytest.mark.parametrize(
    ("command", "launcher", "layout"),
    [
        ("torchrun --nnodes=2 --nproc-per-node=3 train.py", "torchrun", (2, 3)),
        ("N=${N:-3}\ntorchrun --nproc_per_node ${N} train.py", "torchrun", (1, 3)),
        ("python -m torch.distributed.launch --nproc_per_node 4 train.py", "torch.distributed.launch", (1, 4)),
        ("deepspeed --num_nodes 2 --num_gpus=4 train.py", "deepspeed", (2, 4)),
        ("accelerate launch --num_machines 3 --num_processes 6 train.py", "accelerate", (3, 2)),
        ("mpirun --bind-to none -np 5 python train.py", "mpirun", (1, 5)),
        ("#SBATCH --nodes=2\n#SBATCH --gres=gpu:a100:4\nsrun python train.py", "srun", (2, 4)),
        ("mp.spawn(worker, nprocs=3)", "torch.multiprocessing.spawn", (1, 3)),
        ("With torchrun it is fine on 1 node, and dies on 2 nodes.", "torchrun", (2, 1)),
    ],
)
def test_launchers_and_their_sizes(plan_for, command, launcher, layout):
    plan = plan_for(f"{command}\n{KILLED}")
    job = plan.write()[0].job
    assert readings(plan)["launcher"] == launcher
    assert (job.nodes, job.ranks_per_node) == layout


def test_each_value_says_whether_it_was_read_or_assumed(scenario_for):
    text = scenario_for(
        f"Hello,\n\ntorchrun --nproc_per_node=4 train.py\n{reports.timeout(op='BROADCAST')}"
    ).path.read_text()
    lines = [line.split("#") for line in text.splitlines() if "#" in line[1:]]
    comments = {setting.strip(): comment.strip() for setting, comment in lines}
    assert comments["ranks_per_node: 4"] == "read at line 3"
    assert comments["op: broadcast"] == comments["backend: nccl"] == "read at line 4"
    assert comments["rank: 3"] == "assumed: the report names no culprit"
    assert "sequence number, 41" in comments["occurrence: 3"]


def test_a_huge_job_is_scaled_down_and_keeps_its_culprit_on_another_node(plan_for):
    plan = plan_for("torchrun --nnodes=512 --nproc_per_node=8 train.py\n" + reports.died(-9, rank=3001, local_rank=1))
    [scenario] = plan.write()
    assert (scenario.job.nodes, scenario.job.ranks_per_node, scenario.faults[0].rank) == (2, 4, 5)
    assert (
        "topology: scaled down from 512 nodes of 8 ranks to 2 nodes of 4 ranks"
        in plan.untried.candidates[0].differences
    )


def test_the_launchers_summary_gives_the_width_of_a_node(scenario_for):
    scenario = scenario_for(reports.died(-9, rank=5, local_rank=1))
    assert (scenario.job.nodes, scenario.job.ranks_per_node, scenario.faults[0].rank) == (2, 4, 5)


@pytest.mark.parametrize("nodes", [0, 1, 3, 7, 9999999])
@pytest.mark.parametrize("width", [0, 1, 3, 9999999])
def test_every_size_gives_valid_scenarios_that_fit(plan_for, nodes, width):
    for failure in (reports.timeout(rank=2), reports.STUCK_IN_INIT, reports.BAD_ORDINAL):
        scenarios = plan_for(f"torchrun --nnodes={nodes} --nproc_per_node={width} a.py\n{failure}").write()
        assert scenarios
        assert all(2 <= scenario.job.world_size <= 8 for scenario in scenarios)


def test_versions_come_from_package_lists_and_not_from_advice(plan_for):
    plan = plan_for(
        "UserWarning: this will be removed in PyTorch 2.9\n"
        '  File "/env/site-packages/tuner/model.py", line 3, in <module>\n'
        "ImportError: cannot import name 'Shard' from 'big_lib.zero' (/env/site-packages/big_lib/zero.py)\n"
        "NCCL version 2.21.5+cuda12.4\n"
        "torchvision==0.20.1\ntorch==2.5.1+cu124\nbig-lib   0.3.1\ntuner 1.2.0rc1\nsix 1.16.0\n"
    )
    versions = {name: value for name, value in readings(plan).items() if name.endswith(" version")}
    assert versions == {
        "torch version": "2.5.1+cu124",
        "nccl version": "2.21.5",
        "big_lib version": "0.3.1",
        "tuner version": "1.2.0rc1",
    }


def test_advice_is_not_taken_for_a_setting(plan_for):
    plan = plan_for(f"Run with NCCL_DEBUG=INFO for details, or export NCCL_SOCKET_IFNAME=your_nic\n{KILLED}")
    assert not {"NCCL_DEBUG", "interface"} & readings(plan).keys()


def test_visible_devices_decide_how_many_gpus_remain(scenario_for):
    scenario = scenario_for(f"CUDA_VISIBLE_DEVICES=4,5 torchrun --nproc_per_node=4 a.py\n{reports.BAD_ORDINAL}")
    assert scenario.faults[0].visible == 2
    assert scenario.expect[0].ranks.any_of == [2, 3]


def test_a_timeout_gets_the_causes_that_its_job_allows(plan_for):
    def causes(command):
        return [scenario.name for scenario in plan_for(f"{command}\n{reports.timeout()}").write()]

    always = ["skipped-collective", "stalled-rank", "wrong-shape"]
    assert causes("torchrun --nproc_per_node=2") == always
    assert causes("torchrun --nnodes=2 --nproc_per_node=2") == [*always, "deadlock", "partition"]


def test_a_rank_that_waited_is_not_made_the_culprit(scenario_for):
    scenario = scenario_for("torchrun --nproc_per_node=3 a.py\n" + reports.timeout(rank=0) + reports.timeout(rank=2))
    assert scenario.faults[0].rank == 1


def test_the_users_backend_outranks_the_reports(plan_for):
    plan = plan_for(reports.timeout())
    assert plan.write()[0].job.backend == "nccl"
    assert plan.write(insist_on_nccl=False)[0].job.backend == "auto"
    assert plan.write("gloo")[0].job.backend == "gloo"


def test_only_the_last_launch_of_an_appended_log_gives_the_job(plan_for):
    started = "Setting OMP_NUM_THREADS environment variable for each process to be 1\n"
    first = f"torch==2.5.1\nNCCL_P2P_DISABLE=1 torchrun --nnodes=2 --nproc_per_node=4 train.py\n{started}"
    missing = reports.raised("ModuleNotFoundError: No module named 'kelp'", prefix="[rank1]: ")
    last = f"torchrun --nproc_per_node=3 train.py\n{started}{missing}{reports.died(1)}"
    plan = plan_for(first + reports.BAD_ORDINAL + reports.died(1, rank=7, local_rank=3) + last)
    job = plan.write()[0].job
    assert (job.nodes, job.ranks_per_node, job.env) == (1, 3, {})
    assert readings(plan)["torch version"] == "2.5.1"


def test_a_restart_keeps_what_the_command_said(scenario_for):
    restart = "Worker group FAILED. 2/3 attempts left; will restart worker group\n"
    steps = "".join(f"step {step} loss 2.1\n" for step in range(20))
    text = f"torchrun --nnodes=2 --nproc_per_node=3 train.py\n{reports.died(1)}{restart}{steps}"
    job = scenario_for(text + reports.no_module("kelp") + reports.died(1)).job
    assert (job.nodes, job.ranks_per_node) == (2, 3)


def test_only_the_last_launch_that_watch_kept_gives_the_job(tmp_path):
    write(tmp_path / "a", "a", 0, start=1, end=2, failed=True, ranks=range(4))
    write(tmp_path / "a.2", "a", 0, start=3, end=4, failed=True, ranks=range(2))
    source = open_report(tmp_path, load_rules())
    assert ([log.name for log in source.logs], [len(node.ranks) for node in source.nodes]) == (
        ["a.2/launcher.log"],
        [2],
    )
