"""Users' own CUDA jobs, unedited, on simulated GPUs."""

import re
import sys

import pytest

from faultbox.bundle.store import Bundle
from faultbox.gpu.shared_memory import needed_mib
from tests.conftest import ROOT
from tests.helpers import log_of, not_passed

EXAMPLES = ROOT / "examples"
PLAIN = {"nodes": 2, "script": str(EXAMPLES / "plain-ddp/train.py")}


def losses(result):
    return [float(loss) for loss in re.findall(r"loss (\S+)", log_of(result["bundle"], "rank0.log"))]


@pytest.mark.parametrize(
    "how", ["--runtime=namespaces", "--runtime=process", pytest.param("--cold", marks=pytest.mark.slow)]
)
def test_an_ordinary_script_prints_the_cpus_losses(run, built_nccl, tmp_path, monkeypatch, how):
    jobs = {"gpu": PLAIN | {"backend": "nccl"}, "cpu": PLAIN | {"args": ["--cpu"]}}
    outcome = run({name: {"job": job, "expect": []} for name, job in jobs.items()}, how)
    assert not_passed(outcome) == {}
    monkeypatch.chdir(tmp_path)
    gpu, cpu = outcome.results["gpu"], outcome.results["cpu"]
    assert (gpu["collectives"], cpu["collectives"], len(losses(cpu))) == ("nccl", "gloo", 8)
    assert losses(gpu) == pytest.approx(losses(cpu), abs=1.1e-4)  # The last digit that is printed.


def test_a_hang_in_ddps_first_call_is_ended_long_before_the_deadline(run, built_nccl, tmp_path):
    scenario = {
        "job": PLAIN | {"backend": "nccl", "ranks_per_node": 1, "deadline": 120},
        "faults": [{"type": "duplicate-rank", "rank": 1, "same_as": 0}],
        "expect": [{"kind": "duplicate-rank", "ranks": [1]}],
    }
    assert not_passed(run({"twice": scenario})) == {}
    assert "no rank had made progress" in Bundle(tmp_path / "out/twice").read_record().ended_because


MANY_GROUPS = """
import os, shutil, torch, torch.distributed as dist
torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
for group in [dist.new_group() for _ in range(5)]:
    dist.all_reduce(ones := torch.ones(1, device="cuda"), group=group)
    ones.item()
print("MiB for each rank of a group:", (shutil.disk_usage("/dev/shm").used >> 20) // 20, flush=True)
dist.barrier(group)
dist.destroy_process_group()
"""


def test_many_groups_fit_in_a_nodes_shared_memory_and_take_what_is_reckoned(run, built_nccl, tmp_path):
    (tmp_path / "groups.py").write_text(MANY_GROUPS)
    job = {"ranks_per_node": 4, "backend": "nccl", "script": str(tmp_path / "groups.py")}
    outcome = run({"groups": {"job": job, "expect": []}}, "--runtime=namespaces")
    assert not_passed(outcome) == {}
    taken = re.search(r"of a group: (\d+)", log_of(tmp_path / outcome.results["groups"]["bundle"], "rank0.log"))
    assert 0 < int(taken[1]) <= needed_mib(1)


@pytest.mark.parametrize(
    "example",
    [
        *("plain-ddp", "hf-trainer"),
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("deepspeed", "lightning", "megatron", "torchtitan")),
    ],
)
def test_each_example_is_healthy_and_its_three_faults_are_found(faultbox, built_nccl, example):
    outcome = faultbox("run", EXAMPLES / example, "--runtime=namespaces", "--format=json")
    assert not_passed(outcome) == {}
    assert [result["collectives"] for result in outcome.results.values()] == ["nccl"] * 4


@pytest.mark.slow
def test_a_torchft_job_survives_the_death_of_a_replica_group(faultbox, built_nccl, tmp_path):
    assert not_passed(faultbox("run", EXAMPLES / "torchft", "--runtime=namespaces", "--out=out", "--format=json")) == {}
    for name, groups_at_the_end in (("healthy", "2"), ("killed", "1")):
        groups = dict(re.findall(r"step (\d+)/10 loss \S+ groups (\d)", log_of(tmp_path / "out" / name, "rank0.log")))
        assert (groups["3"], groups["10"]) == ("2", groups_at_the_end)


def test_control_lists_what_a_fault_can_aim_at(run):
    kill = {"faults": [{"type": "kill-rank", "rank": 1, "step": 2}], "expect": [{"kind": "rank-killed"}]}
    outcome = run({"kill": {"job": PLAIN | {"backend": "nccl"}, **kill}}, "--control", "--format=text")
    assert "ranks 0-3: 8 steps; own collectives: all_reduce x8" in outcome.out


def test_nothing_is_wrong_in_silence(run, tmp_path):
    programs = {
        "compiled": "torch.compile(torch.sin)(torch.ones(8, device='cuda'))",
        "library": "import ctypes; ctypes.CDLL(None).cudnnCreate()",
        "auto": "torch.ones(1).cuda()",
        "small": "torch.ones(100 << 20, device='cuda')",
    }
    scenarios = {}
    for name, program in programs.items():
        (tmp_path / f"{name}.py").write_text(f"import torch\n{program}")
        scenarios[name] = {"job": {"script": f"../{name}.py", "backend": "nccl"}, "expect": []}
    del scenarios["auto"]["job"]["backend"]
    scenarios["small"]["job"]["gpu_memory_mib"] = 64
    scenarios["small"]["expect"] = [{"kind": "gpu-out-of-memory"}]

    compiled, library, auto, small = map(run(scenarios).results.get, programs)

    assert [result["verdict"] for result in (compiled, library, auto, small)] == ["pass", "error", "fail", "pass"]
    assert compiled["notes"] == ["torch.compile ran eagerly, since simulated GPUs run no compiled code"]
    assert re.match("faultbox simulated GPU: cudnnCreate", library["problems"][0])
    assert library["findings"] == []
    assert "set `backend: nccl`" in auto["problems"][-1]


@pytest.mark.slow
def test_steps_in_a_cuda_graph_are_counted_and_observed_at_each_replay(run, built_nccl):
    def scenario(*arguments):
        script = str(ROOT / "tests/scenarios/recovery/graphed.py")
        job = {"ranks_per_node": 1, "backend": "nccl", "script": script, "args": list(arguments)}
        return {
            "job": job | {"requeues": 1, "shared": ["checkpoints"]},
            "faults": [{"type": "kill-rank", "rank": 0, "step": 6}],
            "expect": [],
            "recovery": {"resumed_from": 4, "lost_steps": 1},
        }

    outcome = run({"right": scenario(), "forgets": scenario("--forget-data")}, "--runtime=namespaces")
    assert not_passed(outcome) == {}
    lost = {name: result["recovery"]["not_restored"] for name, result in outcome.results.items()}
    assert lost == {"right": [], "forgets": ["data position"]}


ON_GPU_0 = """
import os, torch, torch.distributed as dist
dist.init_process_group("gloo")
checkpoint = torch.empty(40 << 20, dtype=torch.uint8, device={device})
dist.barrier()
"""
BAD_LABEL = """
import os, torch, torch.distributed as dist
torch.cuda.set_device(rank := int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
for label in (0, 9 * rank):
    dist.all_reduce(loss := torch.nn.functional.cross_entropy(torch.ones(1, 4).cuda(), torch.tensor([label]).cuda()))
    loss.item()
"""


def test_a_node_has_nvidia_smi_and_gpus_of_its_own_that_refuse_what_real_ones_do(run, tmp_path):
    programs = {"own": ON_GPU_0.format(device='int(os.environ["LOCAL_RANK"])'), "first": ON_GPU_0.format(device=0)}
    for name, program in (programs | {"label": BAD_LABEL}).items():
        (tmp_path / f"{name}.py").write_text(program)
    small = {"backend": "nccl", "gpu_memory_mib": 64}
    counted = f"torchrun --standalone --nproc_per_node $(nvidia-smi -L | wc -l) {tmp_path / 'own.py'}"
    scenarios = {
        "counted": {"job": small | {"command": counted}, "expect": []},
        "nodes": {"job": small | {"script": "../own.py", "nodes": 2}, "expect": []},
        "first": {"job": small | {"script": "../first.py"}, "expect": [{"kind": "gpu-out-of-memory"}]},
        "label": {
            "job": {"backend": "nccl", "script": "../label.py"},
            "expect": [{"kind": "cuda-kernel-error", "ranks": [1]}],
        },
    }
    assert not_passed(run(scenarios, "--runtime=namespaces")) == {}


@pytest.mark.job
def test_simulate_has_nvidia_smi(faultbox):
    outcome = faultbox("simulate", "--gpus=3", "--", "nvidia-smi", "--query-gpu=memory.free", "--format=csv,noheader")
    assert outcome.out == "8192 MiB\n" * 3


@pytest.mark.slow
@pytest.mark.job
def test_transformers_trains_a_mixture_of_experts(faultbox):
    program = """
import torch, transformers
sizes = dict(hidden_size=32, intermediate_size=32, num_attention_heads=2, num_key_value_heads=2)
config = transformers.MixtralConfig(vocab_size=64, num_hidden_layers=1, num_local_experts=4, **sizes)
model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
tokens = torch.randint(64, (2, 8))
expected = model(tokens, labels=tokens).loss
loss = model.cuda()(tokens.cuda(), labels=tokens.cuda()).loss
loss.backward()
torch.testing.assert_close(loss.cpu(), expected, rtol=0.01, atol=0)
"""
    outcome = faultbox("simulate", "--", sys.executable, "-c", program)
    assert outcome.code == 0, outcome.err
