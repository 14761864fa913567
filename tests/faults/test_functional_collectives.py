"""Faults reach torch's functional collectives, whether the job calls them or DTensor does."""

from tests.helpers import log_of, not_passed

START = """
import torch, torch.distributed as dist, torch.distributed._functional_collectives as funcol
dist.init_process_group("gloo")
mesh, own = dist.device_mesh.init_device_mesh("cpu", (dist.get_world_size(),)), torch.ones(6, 6)
"""
STEPS = """
from torch.distributed.tensor import DTensor, Partial
for step in range(4):
    print(funcol.all_reduce(own, "sum", mesh).sum().item())
    DTensor.from_local(own[0], mesh, [Partial()]).full_tensor()
    dist.barrier()
"""
EVERY_OP = """
gather = getattr(funcol, "all_gather_single", funcol.all_gather_tensor)
for result in (
    funcol.all_reduce_coalesced([own, own[0]], "sum", dist.group.WORLD)[1],
    funcol.broadcast(own, 0, (mesh, 0)),
    gather(own, 1, mesh),
    funcol.reduce_scatter_tensor(own, "sum", 1, dist.group.WORLD.group_name),
    funcol.all_to_all_single_autograd(own, [3, 3], [3, 3], mesh),
):
    print("shape", (result + 0).shape)
with torch._subclasses.FakeTensorMode():
    funcol.all_reduce(torch.ones(1), "sum", mesh)
dist.barrier()
"""
OPS = ("all_reduce", "broadcast", "all_gather_into_tensor", "reduce_scatter_tensor", "all_to_all_single")


def test_each_counts_once_and_a_skipped_one_returns_the_shape_that_the_job_expects(run, tmp_path):
    (tmp_path / "job.py").write_text(START + EVERY_OP)
    job = {"script": str(tmp_path / "job.py")}
    by_all = [{"type": "skip-collective", "rank": rank, "op": op} for op in OPS for rank in (0, 1)]
    outcome = run({"a": {"job": job, "faults": by_all, "expect": []}}, "--control")
    assert not_passed(outcome) == {}
    seen = outcome.results["a"]["seen"]["1"]
    assert [seen[op] for op in OPS] == [1] * len(OPS)
    made, skipped = (
        [line for line in log_of(tmp_path / "out" / name, "rank1.log").splitlines() if line.startswith("shape")]
        for name in ("a.control", "a")
    )
    assert made == skipped
    assert len(made) == len(OPS)


def test_faults_in_them_are_traced_to_their_rank(run, tmp_path):
    (tmp_path / "job.py").write_text(START + STEPS)
    faults = {
        "skipped-by-dtensor": ({"type": "skip-collective", "occurrence": 6}, "skipped-collective"),
        "swapped": ({"type": "swap-op", "instead": "broadcast", "occurrence": 5}, "collective-mismatch"),
    }
    scenarios = {
        name: {
            "job": {"script": str(tmp_path / "job.py"), "ranks_per_node": 3},
            "faults": [{"rank": 1, "op": "all_reduce", **fault}],
            "expect": [{"kind": kind, "ranks": [1]}],
        }
        for name, (fault, kind) in faults.items()
    }
    outcome = run(scenarios, "--control", "--format=text")
    assert outcome.code == 0, outcome.out
    assert "all_reduce x8" in outcome.out
