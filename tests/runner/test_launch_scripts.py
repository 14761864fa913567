"""What a launch script does to a job's variables and output works as without faultbox, and hides nothing from it."""

import os
import sys

import pytest

from tests.helpers import log_of, nodes_of, not_passed, ranks_of

RANK = f"RANK=0 LOCAL_RANK=0 {sys.executable}"
TALKS = "import os; os.write(1, b'out\\n'); os.write(2, b'err\\n'); os.write(1, b'half')"


def command(line, **job):
    return {"job": {"ranks_per_node": 1, "command": line, **job}, "expect": []}


def test_the_hooks_survive_any_pythonpath_and_the_jobs_own_counts(run, tmp_path):
    (own := tmp_path / "own").mkdir()
    (own / "sitecustomize.py").write_text("print('mine')")
    lines = {
        "replaced": f"export PYTHONPATH={own};",
        "for-one-command": f"PYTHONPATH={own}",
        "in-front": f"export PYTHONPATH={own}:$PYTHONPATH;",
        "unset": "unset PYTHONPATH;",
        "emptied": "env PYTHONPATH= PATH=",
    }
    outcome = run({name: command(["bash", "-c", f"{line} {RANK} -c pass"]) for name, line in lines.items()})
    assert not_passed(outcome) == {}
    for name, line in lines.items():
        assert log_of(tmp_path / "out" / name, "rank0.log") == ("mine\n" if str(own) in line else "")


@pytest.mark.slow
def test_without_a_compiler_a_job_that_keeps_pythonpath_runs(run, tmp_path):
    bare = os.environ | {"CC": "absent", "XDG_CACHE_HOME": str(tmp_path / "cache")}
    assert not_passed(run({"a": command(f"{RANK} -c pass")}, env=bare)) == {}


def test_a_rank_that_escapes_the_hooks_is_an_error_that_says_how(run):
    outcome = run({"a": command(f"{RANK} -I -c 'import time, torch; time.sleep(1)'")})
    (problem,) = outcome.results["a"]["problems"]
    assert outcome.results["a"]["verdict"] == "error"
    assert "saw 0 of the job's 1 ranks" in problem
    assert "ran torch without faultbox's hooks, because Python ignored PYTHONPATH" in problem


def test_output_goes_where_the_job_sends_it_and_into_the_evidence(run, tmp_path):
    talk = f'{RANK} -c "{TALKS}"'
    cases = {
        "untouched": (talk, ""),
        "piped": (f"{talk} 2>&1 | tr a-z A-Z", "OUT\nERR\nHALF"),
        "captured": (f'said=$({talk}); echo "[$said]"', "[out\nhalf]\n"),
        "apart": (f"{talk} >a 2>b; cat b a", "err\nout\nhalf"),
        "shared-file": (f"(echo first; {talk}; echo last) >a 2>&1; cat a", "first\nout\nerr\nhalflast\n"),
        "full-disk": (f"{talk} >/dev/full", ""),
    }
    assert not_passed(run({name: command(line) for name, (line, _) in cases.items()})) == {}
    for name, (_, seen_by_the_job) in cases.items():
        assert log_of(tmp_path / "out" / name, "launcher.log") == seen_by_the_job
        kept = log_of(tmp_path / "out" / name, "rank0.log").replace("half", "half\n")
        assert sorted(kept.split()) == ["err", "half", "out"]


def test_a_reader_that_has_gone_breaks_the_ranks_pipe(run, tmp_path):
    flood = "import os\ntry:\n while 1: os.write(1, b'y\\n')\nexcept BrokenPipeError: os.write(2, b'broken')"
    assert not_passed(run({"a": command(f'{RANK} -c "{flood}" | head -n 1')})) == {}
    assert log_of(tmp_path / "out/a", "launcher.log") == "y\n"
    assert "broken" in log_of(tmp_path / "out/a", "rank0.log")


OWN_DUMPS = """
import os, sys, torch, torch.distributed as dist
os.environ.update(TORCH_FR_DUMP_TEMP_FILE=os.environ.get("TORCH_FR_DUMP_TEMP_FILE", sys.argv[1]))
torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 8).cuda())
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(6):
    model(torch.ones(4, 8).cuda()).sum().backward()
    optimizer.step()
    dist.barrier()
"""


def test_a_dump_at_the_jobs_own_path_is_evidence_and_an_earlier_jobs_is_not(run, built_nccl, tmp_path):
    (tmp_path / "job.py").write_text(OWN_DUMPS)
    (dumps := tmp_path / "dumps").mkdir()
    (dumps / "old_0").write_bytes(b"An earlier job's.")
    job = {"backend": "nccl", "script": str(tmp_path / "job.py")}
    stall = {
        "faults": [{"type": "stall-rank", "rank": 1, "step": 3}],
        "expect": [{"kind": "rank-stalled", "ranks": [1]}],
    }
    outcome = run(
        {
            "stalled": {"job": job | {"args": f"{dumps}/new_"}, **stall},
            "healthy": {"job": job | {"args": f"{dumps}/old_"}, "expect": []},
        }
    )
    assert not_passed(outcome) == {}
    assert (dumps / "new_0").stat().st_size
    assert ranks_of(tmp_path / "out/stalled")[0]["dump"] == "nccl_trace_rank_0"
    assert ranks_of(tmp_path / "out/healthy")[0]["dump"] == "rank0.dump"


def test_replica_groups_are_numbered_by_their_places(run, tmp_path):
    group = f'REPLICA_GROUP_ID=$((NODE_RANK * 2 + n)) WORLD_SIZE=1 {RANK} -c "print($n)"'
    assert not_passed(run({"a": command(f"for n in 1 0; do {group}; done", nodes=2, ranks_per_node=2)})) == {}
    assert [log_of(tmp_path / "out/a", f"rank{place}.log") for place in range(4)] == ["0\n", "1\n"] * 2
    lives = [life for node in nodes_of(tmp_path / "out/a") for life in node["ranks"]]
    assert [(life["rank"], life["rank_in_group"]) for life in lives] == [(0, None), (1, 0), (2, 0), (3, 0)]


UNDER_SRUN = """
import os, torch, torch.distributed as dist
place = {"rank": int(os.environ["SLURM_PROCID"]), "world_size": int(os.environ["SLURM_NTASKS"])}
dist.init_process_group("gloo", **place)
for step in range(6):
    dist.all_reduce(torch.ones(4))
    dist.barrier()
"""


@pytest.mark.slow
def test_a_fault_in_one_replica_group_is_traced_within_it_and_spares_the_other(run, tmp_path):
    (tmp_path / "job.py").write_text(UNDER_SRUN)
    rank = (
        f"MASTER_ADDR=127.0.0.1 WORLD_SIZE=2 SLURM_NTASKS=2 SLURM_PROCID=$n SLURM_LOCALID=$n python {tmp_path}/job.py"
    )
    scenario = command(f"n=0; {rank} & n=1; {rank}; wait $!", nodes=2, ranks_per_node=2)
    scenario["faults"] = [{"type": "skip-collective", "rank": 3, "op": "barrier", "occurrence": 3}]
    scenario["expect"] = [{"kind": "skipped-collective", "ranks": [3]}]
    assert not_passed(run({"a": scenario})) == {}
    assert nodes_of(tmp_path / "out/a")[0]["launcher"]["exit_code"] == 0
