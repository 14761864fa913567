"""The processes and the links, in the terminal, in the JSON and on the page."""

import json
import re

import pytest

from tests.conftest import ROOT
from tests.detect.logs.samples import OUT_OF_MEMORY, STEPS, timeout, torchrun_report, traceback

LOG = traceback(OUT_OF_MEMORY, 2) + STEPS + timeout(0) + torchrun_report({0: -6})


def test_each_consequence_stands_below_what_it_follows_from(faultbox, tmp_path):
    (tmp_path / "job.log").write_text(LOG)
    assert "because" not in faultbox("diagnose", "job.log").out
    out = faultbox("diagnose", "job.log", "--explain").out
    assert out.count("  because: ") == 3
    assert re.findall(r"^( *(?:-> )?rank \d \[.*?\])", out, re.MULTILINE) == [
        "  rank 2 [cause: gpu-out-of-memory]",
        "  -> rank 0 [consequence: collective-timeout]",
        "     -> rank 0 [consequence: rank-crashed]",
    ]


def test_the_page_nests_them_and_a_logs_words_stay_text(faultbox, tmp_path):
    (tmp_path / "job.log").write_text(LOG.replace(OUT_OF_MEMORY, "ValueError: <img src=x> {0} \x1b]0;x"))
    out = faultbox("diagnose", "job.log", "--explain", "--html", "job.html").out
    page = (tmp_path / "job.html").read_text()
    tree = page[page.index('<ul class="links">') : page.index("<h3>Logs")]
    assert re.findall(r'<ul|</ul|class="process \w+', tree) == [
        *("<ul", 'class="process cause', "<ul", 'class="process consequence', "<ul", 'class="process consequence'),
        *["</ul"] * 3,
    ]
    assert ("&lt;img" in tree, "<img" in page, "\x1b" in out + page) == (True, False, False)


def test_a_replay_explains_each_launch(faultbox):
    bundle = ROOT / "tests/fixtures/bundles/on-nccl/recovery/cut-checkpoint"
    assert re.findall(r"launch \d of 2:", faultbox("replay", bundle, "--explain").out) == [
        "launch 2 of 2:",
        "launch 1 of 2:",
    ]
    [result] = json.loads(faultbox("replay", bundle, "--format", "json").out)["scenarios"]
    roots = [
        (one["launch"], one["role"], one["kind"])
        for one in result["explanation"]
        if one["kind"] and one["follows"] is None
    ]
    assert roots == [(2, "cause", "checkpoint-corrupt"), (1, "warning", "rank-killed")]


@pytest.mark.job
def test_watch_explains_too(faultbox):
    outcome = faultbox("watch", "--explain", "--", "python3", "-c", "1 / 0")
    assert "[cause: user-exception]" in outcome.err
