"""A team's own detector is scored by its own labels, by culprit, and on one merged log."""

import json
import shlex
import shutil
import sys

import pytest

import faultbox as api
from faultbox.bundle.merged_log import ORDER_UNKNOWN
from faultbox.grading.labels import read_labels
from faultbox.grading.match import problems
from faultbox.model.expectation import AnyOf, Expectation
from faultbox.model.findings import Finding
from faultbox.plumbing.errors import InputError
from tests.conftest import ROOT

BUNDLES = ROOT / "tests/fixtures/bundles"
SHOWS_ITS_FILE = shlex.join(
    [
        sys.executable,
        "-c",
        "import json, pathlib, sys\n"
        "file = pathlib.Path(sys.argv[1])\n"
        "facts = {'lines': file.read_text().splitlines(), 'files': len(list(file.parent.iterdir()))}\n"
        "print(json.dumps({'findings': [{'kind': 'SEEN', 'role': 'warning', 'facts': facts}]}))",
    ]
)


def says(*findings):
    return shlex.join(["sh", "-c", f"echo {shlex.quote(json.dumps({'findings': findings}))}"])


def counts(outcome, *keys):
    return {score["kind"]: tuple(score[key] for key in keys) for score in outcome.json["scorecard"]}


@pytest.mark.parametrize(
    ("expect", "causes", "passes"),
    [
        ([{"ranks": [3]}], [{"ranks": [3], "nodes": [1]}], True),
        ([{"ranks": [3]}], [{"ranks": [0]}], False),
        ([{"ranks": [3]}], [{"ranks": [3]}, {"ranks": [0]}], False),
        ([{"ranks": [3]}], [{}], False),
        ([{"ranks": [3]}], [{"ranks": [3], "role": "warning"}], False),
        ([{"ranks": [2, 3]}], [{"ranks": [2]}, {"ranks": [3]}], True),
        ([{"ranks": [2, 3]}], [{"ranks": [2]}], False),
        ([{"ranks": AnyOf([2, 3])}], [{"ranks": [2]}], True),
        ([{"ranks": [3], "nodes": [1]}], [{"nodes": [1]}], True),
        ([{"ranks": [3], "nodes": [1]}], [{"ranks": [2], "nodes": [1]}], False),
        ([{"nodes": [1]}], [{"ranks": [2], "nodes": [1]}], True),
        ([{"nodes": [1]}], [{"ranks": [0, 2], "nodes": [0, 1]}], False),
        ([{"ranks": [1]}, {"ranks": [2]}], [{"ranks": [1, 2]}], True),
        ([{"ranks": []}], [{"ranks": [0]}], False),
        ([{}], [{}], True),
        ([{}], [], False),
        ([], [{}], False),
        ([], [], True),
    ],
)
def test_culprits_are_judged_whatever_the_kind(expect, causes, passes):
    expect = [Expectation(kind="rank-killed", facts={"signal": "SIGKILL"}, **one) for one in expect]
    assert (not problems(expect, [Finding(kind="team/x", **one) for one in causes], None, "culprit")) == passes


@pytest.mark.parametrize(("match", "codes"), [("all", [1, 1]), ("kind", [0, 1]), ("culprit", [1, 0])])
def test_kinds_and_culprits_are_counted_apart_under_any_match(faultbox, match, codes):
    answers = {
        (1, 0, 1): {"kind": "invalid-device-ordinal", "ranks": [0]},
        (0, 1, 0): {"kind": "user-exception", "ranks": [3]},
    }
    for (scores, answer), code in zip(answers.items(), codes, strict=True):
        options = ["--format=json", "--match", match, "--detector", says(answer)]
        outcome = faultbox("replay", BUNDLES / "invalid-ordinal", *options)
        assert counts(outcome, "right_kinds", "right_culprits", "wrong_culprits")["invalid-device-ordinal"] == scores
        assert outcome.code == code


def test_a_rank_stands_for_its_node(faultbox):
    for rank, code in ((2, 0), (0, 1)):
        detector = says({"kind": "BAD NIC", "ranks": [rank]})
        assert faultbox("replay", BUNDLES / "mismatched-nic", "--match=culprit", "--detector", detector).code == code


def test_labels_become_kinds_and_one_with_no_kind_is_a_false_alarm(faultbox, tmp_path):
    (tmp_path / "labels.yaml").write_text("Bad device: [duplicate-gpu, invalid-device-ordinal]\nnan-loss:\n")
    options = ["replay", BUNDLES / "invalid-ordinal", "--format=json", "--labels=labels.yaml"]
    right = {"kind": "Bad device", "ranks": [3]}
    assert faultbox(*options, "--detector", says(right)).code == 0
    outcome = faultbox(*options, "--detector", says(right, {"kind": "nan-loss"}, {"kind": "UNLISTED"}))
    assert counts(outcome, "right", "false_alarms") == {"invalid-device-ordinal": (1, 0), "no-kind": (0, 2)}
    assert (outcome.code, faultbox(*options).code) == (1, 2)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("A: deadlock\nOOM: gpu-out-of-memry", ":2: unknown kind 'gpu-out-of-memry'; did you mean"),
        ("OOM: {kind: deadlock}", ":1: OOM: Expected"),
        ("- deadlock", ":1: expected a line for each"),
        ("", ":1: expected a line for each"),
    ],
)
def test_bad_labels_are_refused_with_their_line(tmp_path, text, problem):
    (tmp_path / "labels.yaml").write_text(text)
    with pytest.raises(InputError, match=problem):
        read_labels(tmp_path / "labels.yaml")


@pytest.mark.job
def test_a_merged_log_has_the_lines_of_a_run_in_the_order_of_their_printing(tmp_path):
    (tmp_path / "labels.yaml").write_text("SEEN: team/seen")
    (tmp_path / "turns.py").write_text(
        "import time, torch.distributed as dist\n"
        "dist.init_process_group('gloo')\n"
        "for turn, rank in enumerate([3, 0, 2, 3, 1, 0]):\n"
        "    if rank == dist.get_rank():\n"
        "        print('turn', turn, flush=True)\n"
        "        time.sleep(0.3)\n"
        "    dist.barrier()\n"
        "dist.destroy_process_group()\n"
    )
    (tmp_path / "a.yaml").write_text("job: {nodes: 2, ranks_per_node: 2, backend: gloo, script: turns.py}\nexpect: []")
    options = {"detector": SHOWS_ITS_FILE, "labels": tmp_path / "labels.yaml", "evidence": "merged-log"}
    (result,) = api.run(tmp_path / "a.yaml", out=tmp_path / "out", match="culprit", **options)
    assert (result.verdict, result.notes, result.findings[0].facts["files"]) == ("pass", [], 1)
    printed = [line for line in result.findings[0].facts["lines"] if "turn " in line]
    assert printed == ["3: turn 0", "0: turn 1", "2: turn 2", "3: turn 3", "1: turn 4", "0: turn 5"]


def test_a_bundle_with_no_order_gives_every_line_and_says_so(faultbox, tmp_path):
    bundle = shutil.copytree(BUNDLES / "invalid-ordinal", tmp_path / "old")
    options = ["--format=json", "--evidence=merged-log", "--match=culprit", "--detector", SHOWS_ITS_FILE]
    (result,) = faultbox("replay", bundle, *options).json["scenarios"]
    lines = result["findings"][0]["facts"]["lines"]
    assert result["notes"] == [ORDER_UNKNOWN]
    assert lines[0].startswith("3: ")
    stored = [line for log in bundle.rglob("*.log") for line in log.read_text().splitlines()]
    assert sorted(line.removeprefix(f"{line[0]}: ") for line in lines) == sorted(stored)
