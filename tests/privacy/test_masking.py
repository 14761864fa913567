"""No secret is in anything that faultbox writes for a reader, and no verdict depends on that."""

import json
import os
import sys

import pytest

from faultbox.privacy.masking import masked, masked_document, notice
from faultbox.scenario.reference import json_schema
from tests.forked_command import run_module
from tests.privacy.examples import SECRETS

# Nothing but the first line shows that this one is a secret.
SECRET = "marmalade-kite"
ERROR = f"[rank1]: ModuleNotFoundError: No module named 'birds' with {SECRET} on falcon7\n"
FILLER = "[rank0]: step 7 | loss 2.31\n"
TRACEBACK = f'[rank1]: Traceback (most recent call last):\n[rank1]:   File "a.py", line 9, in <module>\n{ERROR}'
LOG = f"export WANDB_API_KEY={SECRET}\n{FILLER * 50}$ train.py --hub_token toffee-raft\n{TRACEBACK}"
EXPECT = f"expect: [{{kind: missing-module, evidence_contains: {SECRET}}}]\n"


def assert_masked(*texts):
    for text in texts:
        assert "with *** on falcon7" in text
        assert SECRET not in text and "toffee" not in text


@pytest.fixture
def bundle(tmp_path):
    (tmp_path / "case/evidence").mkdir(parents=True)
    (tmp_path / "case/evidence/job.log").write_text(LOG)
    (tmp_path / "case/scenario.yaml").write_text(EXPECT)
    return tmp_path / "case"


@pytest.mark.parametrize("example", SECRETS, ids=lambda example: example.words[0])
def test_a_secret_is_masked_in_its_own_line(example):
    assert example.left_in(masked(example.text)) == []


def test_a_secret_is_masked_where_its_line_was_cut():
    notice("API_KEY=walnut-barge-anchor")
    assert masked("a walnut-barge-a … b walnut-bar") == "a *** … b ***"
    assert masked("walnut-barrel") == "walnut-barrel"


def test_a_document_gives_context():
    document = {"said": "a cashew-ferry", "env": {"HF_TOKEN": "cashew-ferry"}, "args": ["--password", "1234", "1234"]}
    assert masked_document(document) == {
        "said": "a ***",
        "env": {"HF_TOKEN": "***"},
        "args": ["--password", "***", "1234"],
    }
    assert masked_document(json_schema()) == json_schema()


def test_diagnose(faultbox, bundle, tmp_path):
    as_json = faultbox("diagnose", "case/evidence/job.log", "--format=json", "--html=page.html")
    assert_masked(as_json.out, (tmp_path / "page.html").read_text(), faultbox("diagnose", "-", input=LOG).out)


def test_a_large_log_gives_its_start(faultbox, tmp_path):
    (tmp_path / "job.log").write_text(FILLER * 10_000 + LOG.replace(FILLER, FILLER * 1000))
    assert_masked(faultbox("diagnose", "job.log").out)


def test_a_secret_of_the_environment(faultbox):
    assert_masked(faultbox("diagnose", "-", input=TRACEBACK, env=os.environ | {"MY_TOKEN": SECRET}).out)


def test_replay_judges_the_real_line(faultbox, bundle, tmp_path):
    outcome = faultbox("replay", "case", "-v", "--format=json", "--junit=junit.xml", "--html=page.html")
    assert outcome.results["case"]["verdict"] == "pass"
    assert_masked(outcome.out, outcome.err, *((tmp_path / name).read_text() for name in ("junit.xml", "page.html")))


def test_a_secret_that_another_process_of_a_replay_read(faultbox, tmp_path):
    for number in range(20):
        (evidence := tmp_path / f"cases/{number}/evidence").mkdir(parents=True)
        (evidence / "job.out").write_text(LOG.replace(SECRET, f"{number:02}{SECRET}"))
        (evidence.parent / "scenario.yaml").write_text("expect: [{kind: missing-module}]\n")
    outcome = faultbox("replay", "cases", "-v", "--format=json")
    assert [result["verdict"] for result in outcome.json["scenarios"]] == ["pass"] * 20
    assert_masked(outcome.out, outcome.err)


def test_what_an_outside_detector_quotes(faultbox, bundle, tmp_path):
    findings = {"findings": [{"kind": "missing-module", "evidence": [{"text": ERROR}]}]}
    (tmp_path / "detector.py").write_text(f"print({json.dumps(findings)!r})")
    outcome = faultbox("replay", "case", "-v", f"--detector={sys.executable} {tmp_path}/detector.py")
    assert outcome.code == 0
    assert_masked(outcome.out)


def test_pytest(bundle, tmp_path):
    (bundle / "scenario.yaml").write_text("expect: [{kind: disk-full}]\n")
    done = run_module("pytest", "--faultbox", "case", "--junitxml=junit.xml", cwd=tmp_path)
    assert_masked(done.stdout, (tmp_path / "junit.xml").read_text())


def test_a_dry_run_shows_no_secret_of_the_scenario(faultbox, tmp_path):
    (tmp_path / "a.yaml").write_text(
        "job: {command: train --token pecan-sloop, env: {HF_TOKEN: hazel-punt}}\nexpect: []\n"
    )
    for form in ("text", "json"):
        shown = faultbox("run", "a.yaml", "--dry-run", "--runtime=process", f"--format={form}").out
        assert "--token ***" in shown and "pecan" not in shown and "hazel" not in shown
