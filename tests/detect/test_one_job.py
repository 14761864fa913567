"""Another job's evidence gives no cause, and is named. One job's evidence is never split."""

import json
import os
import pickle
import random
import shutil
from datetime import datetime, timedelta, timezone

import pytest

from faultbox import detect
from tests.conftest import ROOT
from tests.detect.logs.samples import OUT_OF_MEMORY, traceback
from tests.detect.state.simulation import EPOCH, Op, Simulation, ddp, until, without

HOUR, DAY = 3600, 86400
BUNDLES = ROOT / "tests/fixtures/bundles"
STEP = [Op("all_reduce", 11, 20), Op("barrier", 13)]


def job(programs, at=0.0, backend="nccl"):
    return Simulation(programs, backend=backend, skew=dict.fromkeys(range(len(programs)), at))


def skipping(size=4, **options):
    """Rank 1 skips the barrier that is call number 9."""
    return job([without(ddp(), "barrier", 2) if rank == 1 else ddp() for rank in range(size)], **options)


def stalling(steps=30, size=4, **options):
    """Rank 2 stalls before the last barrier."""
    return job([until(STEP * steps, "barrier", steps) if r == 2 else STEP * steps for r in range(size)], **options)


def write_dumps(simulation, folder, ranks=None, last=None):
    folder.mkdir(exist_ok=True)
    for rank in simulation.groups["0"] if ranks is None else ranks:
        dump = simulation.dump(rank)
        dump["entries"] = dump["entries"][-(last or 0) :]
        (folder / f"nccl_trace_rank_{rank}").write_bytes(pickle.dumps(dump))
    return folder


def local(at, zone=0):
    return datetime.fromtimestamp(EPOCH + at, timezone(timedelta(hours=zone)))


def timed_out(rank, sequence=None, op="ALLREDUCE", at=None, zone=0, seconds=600):
    """With no `sequence`, as from torch 2.15 on. With no time, as before 2.3."""
    stamp = "" if at is None else f"{(time := local(at + seconds, zone)).month}{time:%d %H:%M:%S}.5"
    work = f"WorkNCCL(SeqNum={sequence}, OpType={op}, Timeout(ms)={seconds}000) ran for {seconds}012 milliseconds"
    said = f"Watchdog caught collective operation timeout: {work if sequence else 'NCCL operation timed out'}"
    return f"[rank{rank}]:[E{stamp} ProcessGroupNCCL.cpp:632] [Rank {rank}] {said}\n"


def out_of_memory(at):
    return f"{local(at):%Y-%m-%d %H:%M:%S} step 7 loss 1\n" + "".join(
        f"{local(at):%Y-%m-%d %H:%M:%S} {line}\n" for line in traceback(OUT_OF_MEMORY, 3).splitlines()
    )


def diagnose(folder, log=None):
    if log is not None:
        (folder.parent / "slurm.out").write_text(log)
    return detect.diagnose([folder] + [folder.parent / "slurm.out"] * (log is not None))


def blamed(diagnosis):
    return [(cause.kind, cause.ranks) for cause in diagnosis.causes]


JOINED = "[Gloo] Rank 0 is connected to 7 peer ranks. Expected number of connected peer ranks is : 7\n"
OTHER_JOBS_LOGS = {
    "a later call": (timed_out(0, 90077, "_ALLGATHER_BASE"), "call 90077"),
    "the next call": (timed_out(0, 11), "call 11"),
    "the call before": (timed_out(0, 8), "call 8"),
    "a call that had ended": (timed_out(0, 3, "BROADCAST"), "call 3"),
    "a blocking wait": (
        traceback("RuntimeError: Work WorkNCCL(SeqNum=500, OpType=ALLREDUCE) timed out in blocking wait", 0),
        "call 500",
    ),
    "told of a timeout": (
        "[rank0]:[E a.cpp:1] [PG ID 0 PG GUID 0(default_pg) Rank 0] Received a dump signal due to a collective timeout "
        "from rank 9. Last enqueued NCCL work: 90077, last completed NCCL work: 90076.\n",
        "call 90077",
    ),
    "another op": (timed_out(0, 9, "_ALLGATHER_BASE"), "call 9"),
    "a month later": (timed_out(0, 9, at=30 * DAY), "ran on 14 Dec"),
    "a day later, with no number": (timed_out(0, at=DAY), "ran on 15 Nov"),
    "a week before": (timed_out(0, at=-7 * DAY), "over by 7 Nov"),
    "a year later": (f"{local(365 * DAY):%Y-%m-%d %H:%M:%S} {timed_out(0)}", "ran on 13 Nov 2024"),
    "a higher rank": (timed_out(11), "had 4 ranks, and the log's has at least 12"),
    "more peers": (JOINED + timed_out(0), "at least 8"),
    "fewer ranks": ("global_world_sizes=[2, 2]\n" + timed_out(0), "had 4 ranks, and the log's has 2"),
}


@pytest.mark.parametrize("backend", ["nccl", "gloo"])
@pytest.mark.parametrize(("log", "reason"), OTHER_JOBS_LOGS.values(), ids=OTHER_JOBS_LOGS)
def test_another_jobs_dumps_give_no_cause(tmp_path, log, reason, backend):
    diagnosis = diagnose(write_dumps(skipping(backend=backend), tmp_path / "cache"), log)
    assert [(one.kind, one.ranks) for one in diagnosis.findings] == [("collective-timeout", [])]
    (problem,) = diagnosis.problems
    assert all(words in problem for words in ("cache/nccl_trace_rank_0", "set aside as another job's", reason))


def test_old_dumps_add_nothing_to_an_error(tmp_path):
    diagnosis = diagnose(write_dumps(skipping(), tmp_path / "cache"), out_of_memory(2 * DAY))
    assert [one.kind for one in diagnosis.findings] == ["gpu-out-of-memory"]


def test_only_the_last_launch_of_an_appended_log_has_a_claim_on_the_dumps(tmp_path):
    failed = "E1114 22:25:00.0 7 api.py:869] failed (exitcode: -6) local_rank: 0 (pid: 9)\n"
    again = "W1120 09:00:00.0 8 run.py:793] Setting OMP_NUM_THREADS environment variable for each process\n"
    log = timed_out(0, 9, at=0) + failed + again + out_of_memory(6 * DAY)
    diagnosis = diagnose(write_dumps(skipping(), tmp_path / "cache"), log)
    assert (blamed(diagnosis), len(diagnosis.problems)) == ([("gpu-out-of-memory", [3])], 1)


LEFTOVERS = {
    "a month old": skipping(at=-30 * DAY),
    "a minute old": skipping(at=-60),
    "got further": stalling(50, at=-60),
    "failed alike, hours before": stalling(at=-3 * HOUR),
    "larger": skipping(8, at=-60),
}


@pytest.mark.parametrize("log", [None, timed_out(0, 60, at=0), timed_out(0, at=0)])
@pytest.mark.parametrize("old", LEFTOVERS.values(), ids=LEFTOVERS)
def test_the_rank_that_wrote_no_dump_is_not_judged_by_its_old_one(tmp_path, old, log):
    folder = write_dumps(stalling(), write_dumps(old, tmp_path / "cache"), ranks=[0, 1, 3])
    diagnosis = diagnose(folder, log)
    assert [(one.rule, one.ranks) for one in diagnosis.causes] == [("dump-missing", [2])]
    (problem,) = diagnosis.problems
    assert ("rank_2" in problem, "rank_0" in problem) == (True, False)


@pytest.mark.parametrize(("sequence", "cause"), [(9, ("skipped-collective", [1])), (60, ("rank-stalled", [2]))])
def test_of_two_jobs_dumps_the_log_chooses_its_own(tmp_path, sequence, cause):
    (tmp_path / "dumps").mkdir()
    write_dumps(skipping(at=-HOUR), tmp_path / "dumps/a")
    write_dumps(stalling(), tmp_path / "dumps/b")
    diagnosis = diagnose(tmp_path / "dumps", timed_out(0, sequence))
    assert (blamed(diagnosis), len(diagnosis.problems)) == ([cause], 1)


@pytest.mark.parametrize("seed", range(40))
def test_one_jobs_evidence_is_never_split(tmp_path, seed):
    draw = random.Random(seed)
    new_year = datetime(2025, 1, 1, tzinfo=timezone.utc).timestamp() - EPOCH
    at = new_year + draw.choice([draw.uniform(-DAY, DAY), draw.uniform(0, 900 * DAY), -306.5 * DAY])
    steps, zone = draw.randint(2, 60), draw.choice([-12, -8, 0, 5.5, 8, 14])
    programs = [STEP * (steps - 1) + [STEP[0], Op("barrier", 13, work=draw.choice([0, HOUR]))] for _ in range(4)]
    programs[2].pop()
    simulation = Simulation(programs, backend="nccl", skew={rank: at + draw.uniform(-300, 300) for rank in range(4)})
    folder = write_dumps(simulation, tmp_path / "cache", last=draw.choice([None, 1, 2, 20]))
    for file in folder.iterdir():
        os.utime(file, (copied := draw.uniform(0, 2e9), copied))
    number = draw.choice([None, 2 * steps])
    seconds = draw.choice([60, 7200, 3 * DAY] if number else [60, 7200])
    start = local(at - draw.choice([1, 20 * DAY]), zone)
    begun = f"W{start:%m%d %H:%M:%S}.0 8 run.py:793] Setting OMP_NUM_THREADS environment variable for each process\n"
    cancelled = f"slurmstepd: error: *** JOB 1 ON a CANCELLED AT {local(at + 4 * DAY, zone):%Y-%m-%dT%H:%M:%S} ***\n"
    timeouts = "".join(timed_out(rank, number, at=at, zone=zone, seconds=seconds) for rank in (0, 3))
    log = draw.choice(["", begun, "built on 2019-01-01 10:00:00\n"]) + draw.choice([timeouts, timeouts, cancelled])
    diagnosis = diagnose(folder, log)
    assert diagnosis.problems == []
    assert ("rank-stalled", [2]) in [(one.kind, one.ranks) for one in diagnosis.findings]


def test_a_call_that_has_been_pushed_out_of_the_dump_is_no_disagreement(tmp_path):
    folder = write_dumps(stalling(), tmp_path / "cache")
    for rank in 0, 1, 3:
        dump = stalling().dump(rank)
        dump["entries"] = [dump["entries"][-1] | {"collective_seq_id": n, "op_id": n} for n in range(80, 100)]
        (folder / f"nccl_trace_rank_{rank}").write_bytes(pickle.dumps(dump))
    assert diagnose(folder, timed_out(0, 60, at=0)).problems == []


@pytest.mark.parametrize("name", ["skipped-barrier", "collectives/opposite-order", "process/stall"])
def test_recorded_logs_and_dumps_stay_together_without_their_records(name):
    files = [one for one in BUNDLES.glob(f"on-nccl/{name}/evidence/*/*") if one.suffix not in (".json", ".stack")]
    diagnosis = detect.diagnose([file for file in files if file.stat().st_size])
    assert (diagnosis.status, diagnosis.problems) == ("diagnosed", [])


@pytest.mark.parametrize("log", [timed_out(0, 90077), timed_out(11), out_of_memory(2000 * DAY)])
def test_another_jobs_node_folders_give_no_cause(tmp_path, log):
    folder = shutil.copytree(BUNDLES / "on-nccl/skipped-barrier/evidence", tmp_path / "evidence")
    diagnosis = diagnose(folder, log)
    assert {quote.file for one in diagnosis.findings for quote in one.evidence} == {str(tmp_path / "slurm.out")}
    assert "set aside" in diagnosis.problems[0]


def test_of_a_folder_of_logs_the_last_job_is_diagnosed_unless_another_is_named(tmp_path):
    (folder := tmp_path / "logs").mkdir()
    (folder / "slurm-1.out").write_text(out_of_memory(0))
    (folder / "slurm-2.out").write_text(timed_out(0, 9, at=5 * DAY))
    assert blamed(diagnosis := detect.diagnose([folder])) == [("collective-timeout", [])]
    assert diagnosis.problems[0].startswith("slurm-1.out: set aside")
    assert blamed(detect.diagnose([folder, folder / "slurm-1.out"])) == [("gpu-out-of-memory", [3])]


def test_a_ranks_death_stays_with_the_long_hang_that_it_caused(tmp_path):
    (tmp_path / "a.log").write_text(out_of_memory(0))
    (tmp_path / "b.log").write_text(timed_out(0, 9, at=0, zone=8, seconds=3 * DAY))
    diagnosis = detect.diagnose([tmp_path])
    assert (blamed(diagnosis), diagnosis.problems) == ([("gpu-out-of-memory", [3])], [])


@pytest.mark.parametrize(("size", "at", "is_kept"), [(16, 0, True), (2, 0, False), (16, -9 * DAY, False)])
def test_another_jobs_ras_report_gives_no_cause(tmp_path, size, at, is_kept):
    dead = {"rank": 1, "host": "10.0.0.2", "pid": 11, "status": {"considered_dead": True}}
    report = {"timestamp": f"{local(at):%Y-%m-%d %H:%M:%S}", "communicators_count": 1}
    (folder := tmp_path / "reports").mkdir()
    (folder / "ras.json").write_text(json.dumps(report | {"communicators": [{"size": size, "missing_ranks": [dead]}]}))
    diagnosis = diagnose(folder, timed_out(11, at=0))
    assert blamed(diagnosis) == [("rank-stalled", [1]) if is_kept else ("collective-timeout", [])]


def test_the_page_draws_no_other_jobs_calls(faultbox, tmp_path):
    write_dumps(skipping(), tmp_path / "cache")
    for name, sequence in ("own", 9), ("other", 90077):
        (tmp_path / "slurm.out").write_text(timed_out(0, sequence))
        faultbox("diagnose", "cache", "slurm.out", f"--html={name}.html")
    assert ["job.py:13" in (tmp_path / f"{name}.html").read_text() for name in ("own", "other")] == [True, False]
