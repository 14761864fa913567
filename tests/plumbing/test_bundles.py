"""A run replaces an earlier bundle only if that is as faultbox left it."""

import shutil

import pytest

from faultbox.bundle.records import Record, Result
from faultbox.bundle.store import Bundle
from faultbox.plumbing.errors import InputError


@pytest.fixture
def bundle(tmp_path):
    (bundle := Bundle(tmp_path / "one")).begin("one", "expect: []")
    (bundle.evidence / "node0").mkdir()
    (bundle.evidence / "node0/rank0.log").write_text("step 1")
    bundle.finish(Record(result=Result(name="one", verdict="pass")))
    return bundle


@pytest.mark.parametrize("name", ["scenario.yaml", "evidence/node0/rank0.log", "evidence/node0/notes.txt"])
def test_an_edit_or_an_addition_is_named(bundle, name):
    (bundle.folder / name).write_text("mine")
    with pytest.raises(InputError, match=f"{name}: faultbox did not write this, or it was edited"):
        bundle.refuse_others_files()


def test_a_copy_with_less_in_it_is_replaced_and_what_lies_beside_the_evidence_stays(bundle, tmp_path):
    copy = Bundle(shutil.copytree(bundle.folder, tmp_path / "copy", copy_function=shutil.copyfile))
    (copy.evidence / "node0/rank0.log").unlink()
    (copy.folder / "notes.txt").write_text("mine")
    for _ in range(2):  # The second finds what a killed run leaves.
        copy.refuse_others_files()
        copy.begin("one", "expect: []  # Another.")
        (copy.evidence / "half.log").write_text("step")
    assert (copy.folder / "notes.txt").read_text() == "mine"


def test_the_same_command_runs_again_until_a_result_is_edited(run, tmp_path):
    scenario = {"job": {"ranks_per_node": 1, "backend": "gloo"}, "expect": [{"kind": "rank-killed"}]}
    scenario["faults"] = [{"type": "kill-rank", "rank": 0, "step": 1}]

    def again():
        return run({"one": scenario}, "--control", "--junit=out/x.xml", "--html=r.html")

    assert [again().code for _ in range(2)] == [0, 0]
    for name in ("out/one/scenario.yaml", "out/one.control/scenario.yaml", "out/x.xml", "r.html"):
        before = (tmp_path / name).read_text()
        (tmp_path / name).write_text(before + "\n# Mine.")
        refused = again()
        assert (refused.code, refused.out, name in refused.err) == (2, "", True)
        assert (tmp_path / name).read_text().endswith("# Mine.")
        (tmp_path / name).write_text(before)
