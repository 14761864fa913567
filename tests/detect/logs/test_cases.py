"""Logs that mislead get the right answer, and keep it however they are saved, padded or ended."""

from functools import cache

import pytest
import yaml

from faultbox import detect
from tests.conftest import ROOT
from tests.detect.logs.saving import SAVED
from tests.tiers import quick_first

FOLDER = ROOT / "tests/fixtures/logs"
LABELS = yaml.safe_load((FOLDER / "labels.yaml").read_text())
PADDING = "".join(f"reading shard {n} of the training set\n" for n in range(32_000))


def answer(diagnosis):
    return diagnosis.status, [(cause.kind, cause.ranks, cause.confidence) for cause in diagnosis.causes]


@pytest.mark.parametrize("name", LABELS)
def test_the_answer(name):
    label, diagnosis = LABELS[name], detect.diagnose([FOLDER / f"{name}.log"])
    wanted = [label, *label.get("then", [])] if label["kinds"] else []
    assert len(diagnosis.causes) == len(wanted)
    assert not (label.get("unfinished") and diagnosis.status == "healthy")
    for cause, right in zip(diagnosis.causes, wanted, strict=True):
        assert cause.kind in right["kinds"]
        assert cause.ranks == right.get("ranks", [])
        assert right.get("facts", {}).items() <= cause.facts.items()
        assert right.get("summary_has", "") in cause.summary


@cache
def plain_answer(name):
    return answer(detect.diagnose([FOLDER / f"{name}.log"]))


@pytest.mark.parametrize("names", quick_first(1, [list(LABELS)[:5], list(LABELS)[5:]]), ids=len)
@pytest.mark.parametrize("form", SAVED)
def test_how_it_was_saved_changes_nothing(tmp_path, form, names):
    for name in names:
        suffix, content = SAVED[form]((FOLDER / f"{name}.log").read_text())
        (saved := tmp_path / f"job.{suffix}").write_bytes(content)
        assert answer(detect.diagnose([saved])) == plain_answer(name), name


@pytest.mark.parametrize("form", ["utf-16", "newest first", "cloud logging", "cloudwatch table", "notebook"])
def test_evidence_cites_the_line_of_the_saved_file(tmp_path, form):
    suffix, content = SAVED[form]((FOLDER / "caught-then-fatal.log").read_text())
    (saved := tmp_path / f"job.{suffix}").write_bytes(content)
    [quote] = detect.diagnose([saved]).causes[0].evidence
    assert "no labels" in content.decode("utf-16" if form == "utf-16" else "utf-8").split("\n")[quote.line - 1]


@pytest.mark.parametrize("name", quick_first(5, LABELS))
def test_padding_changes_nothing(diagnose, name):
    log = (FOLDER / f"{name}.log").read_text()
    assert answer(diagnose(f"{PADDING}{log}".encode())) == plain_answer(name)


@pytest.mark.parametrize("name", LABELS)
def test_an_epilogue_changes_nothing(diagnose, name):
    log = (FOLDER / f"{name}.log").read_text()
    epilogue = "Job finished at Mon Jan  5\nJob ID: 7\nState: COMPLETED\nCPU Efficiency: 3%\nDone.\n"
    assert answer(diagnose(f"{log}\n{epilogue}".encode())) == plain_answer(name)
