"""A green verdict claims no more than was shown."""

import json
import os
import shutil
import subprocess
import sys
import tarfile

import pytest

from faultbox.node.collect.activity import Helpers
from faultbox.plumbing import unpack
from faultbox.plumbing.errors import InputError
from tests.conftest import COMMAND, ROOT
from tests.detect.logs.samples import OUT_OF_MEMORY
from tests.forked_command import run_module
from tests.helpers import after_ranks, eventually, log_of, nodes_of, not_passed

BUNDLES = ROOT / "tests/fixtures/bundles"
QUICK = {"job": {"command": after_ranks()}, "expect": []}
PAUSES = """
import time, torch.distributed as dist
dist.init_process_group("gloo")
dist.barrier()
time.sleep(12 if dist.get_rank() == 0 else 0)
dist.barrier()
"""
# The shell that starts it is no parent that tells how its children ended.
UNDER_A_SHELL = "for rank in 0 1; do RANK=$rank LOCAL_RANK=$rank WORLD_SIZE=2 python job.py & done; wait"


def verdicts(outcome):
    return {name: result["verdict"] for name, result in outcome.results.items()}


def test_a_job_that_lacks_ranks_is_not_healthy(run, faultbox):
    one_rank = "RANK=0 LOCAL_RANK=0 python -c pass"
    variable = {"type": "set-variable", "name": "PRECISION", "value": "low"}
    scenarios = {
        "none": {"job": {"command": "true"}},
        "none-but-a-gap": {"job": {"command": "true"}, "expect": [{"kind": "rank-killed"}], "known_gap": "soon"},
        "none-despite-a-fault": {"job": {"command": "true"}, "faults": [{"type": "occupy-port"}]},
        "one": {"job": {"command": one_rank}},
        "one-twice": {"job": {"command": f"{one_rank}; {one_rank}"}},
        "one-node": {"job": {"nodes": 2, "command": f"[ $NODE_RANK = 1 ] && exit; {after_ranks()}"}},
        "all": {"job": {"nodes": 2, "command": after_ranks()}},
        "replica-groups": {"job": {"nodes": 2, "ranks_per_node": 1, "command": one_rank}},
        "one-for-a-fault": {"job": {"command": one_rank}, "faults": [variable]},
        "fails-first": {"job": {"command": "python -c 'import absent'"}, "expect": [{"kind": "missing-module"}]},
    }
    outcome = run({name: {"expect": [], **scenario} for name, scenario in scenarios.items()})
    assert {name: why[0].partition(", so")[0] for name, why in not_passed(outcome).items()} == {
        **dict.fromkeys(["none", "none-but-a-gap", "none-despite-a-fault"], "the job exited 0 without starting a rank"),
        **dict.fromkeys(["one", "one-twice"], "the job started 1 of the 2 ranks that the scenario describes"),
        "one-node": "the job started 2 of the 4 ranks that the scenario describes",
    }
    assert (outcome.code, set(verdicts(outcome).values())) == (3, {"pass", "error"})
    assert verdicts(faultbox("replay", "out", "--format=json")) == verdicts(outcome)


def test_a_cause_in_the_middle_of_long_output_is_kept(run, tmp_path):
    job = {"command": [sys.executable, str(ROOT / "tests/watch/jobs/fails_in_the_middle.py"), OUT_OF_MEMORY]}
    assert not_passed(run({"long": {"job": job, "expect": [{"kind": "gpu-out-of-memory", "ranks": [1]}]}})) == {}
    assert "[faultbox left out " in log_of(tmp_path / "out/long", "launcher.log")


@pytest.mark.parametrize(("name", "is_compiler"), [("cc1plus", True), ("unzip", False)])
def test_a_busy_child_counts_for_the_process_that_waits_for_it(tmp_path, name, is_compiler):
    program, helpers = shutil.copy(shutil.which("sh"), tmp_path / name), Helpers()
    spin = 'while kill -0 "$PPID"; do :; done'
    with subprocess.Popen(["sh", "-c", '"$@"; true', "sh", program, "-c", spin]) as parent:
        try:
            work = eventually(lambda: (found := helpers.work_for({parent.pid})).helped and found, seconds=30)
        finally:
            parent.kill()
    assert (work.helped, work.is_compiling) == ({parent.pid}, is_compiler)


def test_a_rank_that_compiles_is_not_called_stalled_even_at_the_deadline(run, tmp_path):
    shutil.copy(shutil.which("sh"), tmp_path / "cc1plus")
    build = f"__import__('subprocess').run([{str(tmp_path / 'cc1plus')!r}, '-c', 'while :; do :; done'])"
    (tmp_path / "builds.py").write_text(PAUSES.replace("time.sleep(12 if", f"({build} if"))
    result = run({"a": {"job": {"script": "../builds.py", "deadline": 5}, "expect": [{"kind": "rank-stalled"}]}})
    assert (result.results["a"]["verdict"], result.results["a"]["findings"]) == ("fail", [])


def test_a_node_record_holds_what_the_node_saw_and_not_the_plan(run, tmp_path):
    elsewhere = "torchrun --nnodes 1 --nproc-per-node 1 --master-addr 127.0.0.1 --master-port 1234 --no-python true"
    firewalled = {"kind": "rendezvous-unreachable", "rule": "master-silent"}
    outcome = run(
        {
            "own-ideas": {"job": {"command": elsewhere}, "expect": []},
            "absent": {"job": {"nodes": 2}, "faults": [{"type": "absent-node", "node": 1}], "expect": []},
            "firewall": {"job": {"nodes": 2}, "faults": [{"type": "block-port"}], "expect": [firewalled]},
        }
    )
    told = ["master_address", "master_port", "world_size"]
    assert [nodes_of(tmp_path / "out/own-ideas")[0][key] for key in told] == ["127.0.0.1", 1234, 1]
    assert [nodes_of(tmp_path / "out/absent")[1][key] for key in [*told, "env"]] == [None, None, None, {}]
    assert outcome.results["firewall"]["problems"] == []


def test_a_job_that_fails_by_itself_proves_no_fault(run):
    faults = [
        {"type": "wrong-world-size"},
        {"type": "absent-node", "node": 1},
        {"type": "wrong-master"},
        {"type": "wrong-interface", "node": 1, "interface": "ib7"},
        {"type": "wrong-interface", "node": 1, "interface": "lo"},
        {"type": "set-variable", "name": "WORLD_SIZE", "value": 9},
        {"type": "hide-module", "module": "yaml"},
        {"type": "hide-gpus", "visible": 1},
        {"type": "kill-rank", "rank": 0, "step": 1},
    ]
    job = {"nodes": 2, "command": "exit 7"}
    outcome = run({str(index): {"job": job, "faults": [fault], "expect": []} for index, fault in enumerate(faults)})
    assert [why[0].partition(" did not fire: ")[0] for why in not_passed(outcome).values()] == [
        f["type"] for f in faults
    ]


def test_a_rank_is_seen_to_die_although_its_parent_does_not_tell(run, tmp_path):
    (tmp_path / "scenarios").mkdir()
    (tmp_path / "scenarios/job.py").write_text(PAUSES)
    kill = {"type": "kill-rank", "rank": 1, "op": "barrier"}
    run({"a": {"job": {"command": UNDER_A_SHELL}, "faults": [kill], "expect": []}})
    assert json.loads((tmp_path / "out/a/injection.json").read_text())[0]["fired"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda bundle: [file.write_text("{") for file in bundle.rglob("node.json")],
        lambda bundle: [file.write_bytes(file.read_bytes()[:200]) for file in bundle.rglob("*.dump")],
        lambda bundle: shutil.rmtree(bundle / "evidence/node1"),
        lambda bundle: (bundle / "evidence/node1/rank2.log").unlink(),
    ],
)
def test_damaged_evidence_is_not_health(faultbox, tmp_path, damage):
    damage(shutil.copytree(BUNDLES / "healthy", tmp_path / "healthy"))
    assert verdicts(faultbox("replay", "healthy", "--format=json")) == {"healthy": "error"}


def test_a_bundle_that_the_latest_run_did_not_make_is_not_taken_for_its_own(run, faultbox, tmp_path):
    run({"kept": QUICK, "dropped": QUICK, "skipped": QUICK})
    (tmp_path / "scenarios/dropped.yaml").unlink()
    run({"skipped": {"job": {"image": "elsewhere"}, "expect": []}})
    replayed = verdicts(faultbox("replay", "out", "--format=json"))
    assert replayed == {"dropped": "skip", "kept": "pass", "skipped": "skip"}
    assert verdicts(faultbox("replay", "out/dropped", "--format=json")) == {"dropped": "pass"}


def test_shards_may_share_a_folder(run, faultbox):
    for shard in ("1/2", "2/2"):
        run({"a": QUICK, "b": QUICK}, f"--shard={shard}")
    assert verdicts(faultbox("replay", "out", "--format=json")) == {"a": "pass", "b": "pass"}


@pytest.mark.job
def test_a_second_run_into_the_same_bundle_is_refused(faultbox, tmp_path):
    job = {"command": after_ranks(f"until rm {tmp_path}/go; do sleep 0.1; done")}
    (tmp_path / "a.yaml").write_text(json.dumps({"job": job, "expect": []}))
    arguments = ["run", "a.yaml", "--runtime=process", "--out=out"]
    with subprocess.Popen([*COMMAND, *arguments], cwd=tmp_path) as first:
        eventually((tmp_path / "out/a/evidence/node0/launcher.log").exists)
        second = faultbox(*arguments)
        (tmp_path / "go").touch()
    assert (first.returncode, second.code) == (0, 2)
    assert "out/a: another run is writing this" in second.err


def test_a_plugin_that_raises_is_an_error(faultbox, tmp_path):
    (record := tmp_path / "plugin-1.0.dist-info").mkdir()
    (record / "METADATA").write_text("Name: plugin\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text("[faultbox.detectors]\nbroken = math:sqrt\n")
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    (why,) = not_passed(faultbox("replay", BUNDLES / "process/kill", "--format=json", env=env)).values()
    assert why[0].startswith("detector 'broken' failed: TypeError")


def test_an_unknown_rule_is_no_known_gap(faultbox, tmp_path):
    bundle = shutil.copytree(BUNDLES / "process/kill", tmp_path / "kill")
    (bundle / "scenario.yaml").write_text("known_gap: soon\nexpect: [{kind: rank-killed, rule: exit-sigkil}]")
    (why,) = not_passed(faultbox("replay", bundle, "--format=json")).values()
    assert why == ["expect: unknown rule 'exit-sigkil'; did you mean 'exit-sigkill'?"]


@pytest.mark.parametrize(
    ("scenario", "complaint"),
    [
        ({"faults": [{"type": "kill-rank", "rank": 0, "step": 7}]}, "ends after step 6"),
        ({"faults": [{"type": "kill-rank", "rank": 0, "op": "barrier", "occurrence": 7}]}, "calls barrier 6 times"),
        ({"faults": [{"type": "kill-rank", "rank": 0, "op": "scatter"}]}, "never calls scatter"),
        ({"job": {"args": "--stepz 3"}}, "did you mean '--steps'?"),
        ({"job": {"args": ["--steps", "many"]}}, "--steps: invalid positive value"),
        ({"job": {"workload": "pipeline", "ranks_per_node": 3}}, "3 ranks do not divide"),
        ({"expect": [{"kind": "rank-killed", "rule": "absent"}]}, "unknown rule 'absent'"),
    ],
)
def test_a_dry_run_catches_what_can_be_known_beforehand(submit, scenario, complaint):
    outcome = submit({"a": {"expect": [], **scenario}}, "--dry-run")
    assert (outcome.code, complaint in outcome.err) == (2, True), outcome.err


def test_a_variable_that_a_module_sets_before_torch_takes_effect(run, tmp_path):
    (tmp_path / "settings.py").write_text("import os\nos.environ.update(OMP_NUM_THREADS='2', MKL_DYNAMIC='FALSE')")
    for name, imports in {"before": "settings, torch", "after": "torch, settings"}.items():
        (tmp_path / f"{name}.py").write_text(f"import {imports}\nprint('threads', torch.get_num_threads())")
    jobs = {name: {"script": f"../{name}.py", "ranks_per_node": 1} for name in ("after", "before")}
    results = run({name: {"job": job, "expect": []} for name, job in jobs.items()}).results
    assert [result["warm"] for result in results.values()] == [True, False]
    assert log_of(tmp_path / "out/before", "rank0.log") == "threads 2\n"


@pytest.mark.large
def test_coverage_does_not_count_a_rules_own_examples(faultbox):
    outcome = faultbox("rules", "coverage", BUNDLES / "invalid-ordinal", "--format=json")
    assert (outcome.code, "gpu-out-of-memory" in outcome.json["unneeded"]) == (1, True)


def test_a_rule_is_shown_whole_in_an_ascii_locale(faultbox, tmp_path):
    rule = {"id": "a", "kind": "disk-full", "patterns": ["磁盘 is full"], "explanation": "x", "advice": "y"}
    (tmp_path / "rule.yaml").write_text(json.dumps({"rules": [rule | {"examples": {"match": ["磁盘 is full"]}}]}))
    shown = faultbox("rules", "show", "a", "--rules=rule.yaml", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert (shown.code, '"\\u78C1\\u76D8 is full"' in shown.out) == (0, True), shown


def test_an_archive_of_too_many_files_is_refused_before_any_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(unpack, "MAX_MEMBERS", 2)
    with tarfile.open(tmp_path / "many.tar", "w") as tar:
        for name in "abc":
            tar.addfile(tarfile.TarInfo(name))
    with pytest.raises(InputError, match="more than the limit"):
        unpack.unpack(tmp_path / "many.tar", tmp_path / "unpacked")
    assert not (tmp_path / "unpacked").exists()


def test_pytest_fails_if_every_scenario_was_skipped(tmp_path):
    (tmp_path / "a.yaml").write_text("job: {image: elsewhere}\nexpect: []")
    done = run_module("pytest", "--faultbox", "a.yaml", "--faultbox-runtime=process", cwd=tmp_path)
    assert (done.returncode, "every scenario was skipped" in done.stdout) == (1, True)
