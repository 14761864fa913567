"""RAS reports as each version of NCCL words them, and as people save them."""

import gzip
import json

import pytest

from faultbox import detect
from faultbox.plumbing.errors import InputError
from tests.conftest import ROOT
from tests.detect.logs.samples import OUT_OF_MEMORY, PREFIXED, STEPS, each_line, traceback


def text(*sections, size=16, answered=16, gpus=16):
    return "\n".join(
        [
            "NCCL version 2.27.3 compiled with CUDA 12.9",
            "CUDA runtime version 12090, driver version 12090",
            "  Nodes  Processes         GPUs  Processes     GPUs",
            "(total)   per node  per process    (total)  (total)",
            f"      2          8            1         {gpus}       {gpus}",
            f"    0         1         2       7-8        {size}        {answered}   RUNNING  INCOMPLETE,ERROR",
            "Errors\n======\n",
            *sections,
            "",
        ]
    )


def of(rank):
    return f"-- GPU {rank % 8} managed by process {100 + rank} on node 10.0.0.{1 + rank // 8}"


def dead(*ranks, listed=True):
    verb = "es are" if len(ranks) > 1 else " is"
    lines = [f"  Process {100 + rank} on node 10.0.0.{1 + rank // 8} managing GPU {rank % 8}\n" for rank in ranks]
    counted = f"DEAD\n  {len(ranks)} job process{verb} considered dead (unreachable via the RAS network)\n"
    missed = f"#0-0 (27a0) INCOMPLETE\n  Missing communicator data from {len(ranks)} rank{'s' * (len(ranks) > 1)}"
    return f"{counted}{''.join(lines) * listed}\n{missed}"


def error(rank, words, sort="Asynchronous"):
    return f"#0-0 (27a0) ERROR\n  {sort} error on 1 rank\n  Rank {rank} reported {words} {of(rank)}\n"


BEHIND = (
    "#0-0 (27a0) MISMATCH\n  Communicator ranks have different {} operation counts\n"
    f"  15 ranks have launched up to operation 9\n  Rank 5 has launched up to operation 8 {of(5)}\n"
)
DEAD_RANK = text(dead(5), f"  Rank 5 {of(5)}", answered=15)


def document(size=4, missing=None, **changes):
    """`missing` is the status of rank 2, if it is. `changes` are to rank 1."""
    ranks = [
        {"rank": rank, "host": "10.0.0.1", "pid": 100 + rank, "collective_counts": {"AllReduce": 9, "Broadcast": 1}}
        for rank in range(size)
    ]
    ranks[1] |= changes
    absent = [ranks.pop(2) | {"status": missing}] if missing else []
    communicator = {"hash": "0xab", "size": size, "ranks": ranks, "missing_ranks": absent}
    return json.dumps({"nccl_version": "2.28.9", "communicators_count": 1, "communicators": [communicator]}, indent=2)


def causes(tmp_path, content, name="status"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    diagnosis = detect.diagnose([tmp_path / name])
    assert diagnosis.problems == []
    return [(one.rule, one.ranks) for one in diagnosis.causes]


REPORTS = {
    "dead": (DEAD_RANK, "ras-no-answer", [5]),
    "dead, 2.24": (text(dead(5), "  The missing rank: 5", answered=15), "ras-no-answer", [5]),
    "two dead, 2.24": (text(dead(5, 9), "  The missing ranks: 5,9", answered=14), "ras-no-answer", [5, 9]),
    "no process": (text(dead(5), "  Rank 5 -- [process information not found]", answered=15), "ras-no-answer", [5]),
    "twelve dead": (text(dead(*range(12), listed=False), answered=4), "ras-no-answer", []),
    "dead in a subgroup": (text(dead(13), f"  Rank 5 {of(13)}", size=8, answered=7), "ras-no-answer", []),
    "behind": (text(BEHIND.format("AllReduce")), "ras-rank-behind", [5]),
    "behind, 2.24": (text(BEHIND.format("collective")), "ras-rank-behind", [5]),
    "connection": (text(error(5, "Remote process error")), "ras-connection-error", []),
    "connection to the dead": (DEAD_RANK + error(6, "Remote process error"), "ras-no-answer", [5]),
    "own error": (text(error(2, "Remote process error"), error(5, "Unhandled CUDA error")), "ras-cuda-error", [5]),
    "set-up": (text(error(5, "Invalid usage", "Initialization")), "ras-error", [5]),
    "an excerpt": (dead(5), "ras-no-answer", []),
    "the later of two": (
        text(BEHIND.format("AllReduce")) + DEAD_RANK.replace("Rank 5", "Rank 6"),
        "ras-no-answer",
        [6],
    ),
    "JSON, dead": (document(missing={"unresponsive": True}), "ras-no-answer", [2]),
    "JSON, sorted by jq": (
        json.dumps(json.loads(document(missing={"unresponsive": True})), sort_keys=True),
        "ras-no-answer",
        [2],
    ),
    "JSON, behind": (document(collective_counts={"AllReduce": 8, "Broadcast": 1}), "ras-rank-behind", [1]),
    "JSON, other op": (document(collective_counts={"AllReduce": 8, "Broadcast": 2}), "ras-other-op", [1]),
    "JSON, error": (document(status={"async_error": 1}), "ras-cuda-error", [1]),
}


@pytest.mark.parametrize(("report", "rule", "ranks"), REPORTS.values(), ids=REPORTS)
def test_what_a_report_shows(tmp_path, report, rule, ranks):
    assert causes(tmp_path, report) == [(rule, ranks)]


@pytest.mark.parametrize(
    "report",
    [
        text(),
        document(),
        document(status={"async_error": 7}),  # In progress.
        document(missing={"unresponsive": False}),
        document(collective_counts={"AllReduce": 10, "Broadcast": 1}),
        text(BEHIND.format("AllReduce")) + STEPS,
    ],
)
def test_what_blames_nobody(tmp_path, report):
    assert causes(tmp_path, report) == []


SAVED = PREFIXED | {
    "prompt": lambda report: f"user@gpu1:~$ ncclras -v\n{report}\nuser@gpu1:~$ ",
    "byte-order mark": lambda report: f"\ufeff{report}",
    "powershell": lambda report: report.replace("\n", "\r\n").encode("utf-16"),
    "srun": each_line(lambda line: f" 3: {line}"),
    "in an issue": lambda report: f"It hangs, and RAS says:\n\n```\n{report}\n```\nAny idea?\n",
    "at the end of a large log": lambda report: "loading shard 1 of 9\n" * 15_000 + STEPS + report,
}


@pytest.mark.parametrize("report", ["dead", "JSON, dead"])
@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_however_it_was_saved(tmp_path, save, report):
    content, rule, ranks = REPORTS[report]
    assert causes(tmp_path, save(content)) == [(rule, ranks)]


@pytest.mark.large
def test_a_large_report_is_read_whole(tmp_path):
    report = document(4000, missing={"considered_dead": True})
    assert causes(tmp_path, gzip.compress(report.encode()), "ras.json.gz") == [("ras-no-answer", [2])]
    listed = [f"  Rank {rank} {of(rank)}" for rank in range(4000)]
    report = text(dead(*range(4000)), *listed, size=9000, answered=5000, gpus=9000)
    assert causes(tmp_path, report) == [("ras-no-answer", list(range(4000)))]


def test_from_standard_input(faultbox):
    outcome = faultbox("diagnose", "-", input=DEAD_RANK)
    assert (outcome.code, "rank-stalled on rank 5" in outcome.out) == (1, True)


def test_too_many_to_list_are_counted(tmp_path):
    (tmp_path / "status").write_text(REPORTS["twelve dead"][0])
    (cause,) = detect.diagnose([tmp_path]).causes
    assert cause.summary.startswith("12 processes did not answer")
    assert "ncclras -v" in cause.summary


def test_a_cut_report_is_named_and_hides_nothing(tmp_path):
    (tmp_path / "ras.json").write_text(document()[:-30])
    with pytest.raises(InputError, match="not a usable RAS report"):
        detect.diagnose([tmp_path])
    (tmp_path / "ras.json").write_text(traceback(OUT_OF_MEMORY, 1) + document()[:-30])
    assert [one.kind for one in detect.diagnose([tmp_path]).causes] == ["gpu-out-of-memory"]


@pytest.mark.parametrize(
    ("name", "suffixes", "cause"),
    [
        ("collectives/short-data", (".txt",), ("ras-no-answer", [2])),  # The later report also misses a victim.
        ("process/held-gil", (".txt",), ("ras-rank-behind", [0])),  # The later one misses all three.
        ("process/kill", (".txt", ".log"), ("sigkill", [2])),
        ("network/partition", (".txt", ".log"), ("nccl-timeout", [])),
    ],
)
def test_reports_that_nccl_wrote_blame_no_rank_that_ended_as_a_victim(name, suffixes, cause):
    files = ROOT.glob(f"tests/fixtures/bundles/on-nccl/{name}/evidence/*/*")
    paths = sorted(file for file in files if file.suffix in suffixes)
    assert [(one.rule, one.ranks) for one in detect.diagnose(paths).causes] == [cause]
