"""Reading dumps: their forms and names, and files that are damaged or hostile."""

import json
import os
import pickle
import random

import pytest

from faultbox.detect.state.dumps import is_dump, read_dump
from faultbox.plumbing.errors import InputError
from faultbox.plumbing.unpickle import load_plain
from tests.detect.state.simulation import Simulation, blamed, ddp, examine_folder, until, without
from tests.tiers import quick_first


@pytest.fixture
def skip():
    return Simulation([ddp(), ddp(), without(ddp(), "barrier", 3), ddp()], backend="nccl")


def refusal(tmp_path, content: bytes) -> str:
    (tmp_path / "trace_0").write_bytes(content)
    with pytest.raises(InputError, match=r"^trace_0: ") as caught:
        read_dump(tmp_path / "trace_0", "trace_0")
    return str(caught.value)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_plain_data_survives_with_lists_for_tuples(protocol):
    value = {"long": "t\x86" * 50_000, "numbers": [0, 134, 116, 2**40, -1, 0.5], "none": None, "é": [True, False]}
    tuples = [(), (1,), ("a", "b"), (1, 2, 3), (1, 2, 3, (4,))]
    loaded = load_plain(pickle.dumps([value, tuples], protocol))
    assert loaded == [value, [[], [1], ["a", "b"], [1, 2, 3], [1, 2, 3, [4]]]]


@pytest.mark.parametrize("seed", range(20))
def test_no_string_or_number_is_taken_for_an_opcode(seed):
    dice = random.Random(seed)
    texts = ("".join(dice.choices(")t.\x85\x86XrK\0", k=size)) for size in [*range(60), 255, 256, 70_000])
    rows = [(text, dice.getrandbits(dice.randrange(1, 70)), dice.random()) for text in texts]
    dice.shuffle(rows)
    assert load_plain(pickle.dumps(rows, dice.randrange(2, 6))) == list(map(list, rows))


@pytest.mark.parametrize("name", ["nccl_trace_rank_{}", "_dump_{}", "job77_rank{}_try2.pkl", "{}.json", "rank{}/trace"])
def test_the_rank_comes_from_any_name(skip, tmp_path, name):
    for rank in range(4):
        path = tmp_path / name.format(rank)
        path.parent.mkdir(exist_ok=True)
        dump = skip.dump(rank, frames=path.suffix != ".json")
        path.write_bytes(json.dumps(dump).encode("utf-8-sig") if path.suffix == ".json" else pickle.dumps(dump))
    assert blamed(tmp_path) == [("skipped-collective", [2])]


def test_dumps_read_on_several_cores_give_the_same_answer(faultbox, tmp_path):
    programs = [without(ddp(), "barrier", 3) if rank == 41 else ddp() for rank in range(70)]
    Simulation(programs, backend="nccl").write_dumps(tmp_path)
    damaged = min(tmp_path.iterdir())
    damaged.write_bytes(damaged.read_bytes()[:-40])
    # A process of its own, since this one has threads and so would not fork.
    answer = faultbox("diagnose", tmp_path, "--format", "json").json
    assert [(found["kind"], found["ranks"]) for found in answer["findings"]] == [("skipped-collective", [41])]
    assert answer["problems"] == [f"{damaged.name}: not a usable flight-recorder dump: the pickle is cut short"]


def test_two_jobs_side_by_side_are_judged_apart(skip, tmp_path):
    skip.write_dumps(tmp_path / "monday")
    Simulation([ddp(), until(ddp(), "barrier", 2)]).write_dumps(tmp_path / "tuesday")
    assert blamed(tmp_path) == [("skipped-collective", [2]), ("rank-stalled", [1])]


@pytest.mark.parametrize(
    "content", [b"", b"step 1 pg_config\n", b'{"version": 1, "host": "a"}', pickle.dumps({"weights": [1.0]})]
)
def test_other_files_are_not_dumps(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    assert not is_dump(tmp_path / "file")


def test_a_cut_dump_is_named_and_hides_nothing(skip, tmp_path):
    skip.write_dumps(tmp_path)
    os.truncate(tmp_path / "trace_0", 600)
    found, problems = examine_folder(tmp_path)
    assert [(finding.kind, finding.ranks) for finding in found] == [("skipped-collective", [2])]
    assert problems == ["trace_0: not a usable flight-recorder dump: the pickle is cut short"]


def test_a_cut_dump_of_a_healthy_job_blames_nobody(tmp_path):
    Simulation([ddp()] * 4).write_dumps(tmp_path)
    os.truncate(tmp_path / "trace_1", 600)
    assert examine_folder(tmp_path)[0] == []


@pytest.mark.parametrize("protocol", [0, 2, 4])
def test_globals_are_refused(tmp_path, protocol):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    assert "no globals" in refusal(tmp_path, pickle.dumps({"entries": [MakesAFolder()]}, protocol))
    assert not (tmp_path / "made").exists()


BOMBS = {
    "huge memo": (b"\x80\x02}r\xff\xff\xff\x7f.", "memo is larger than the limit"),
    "huge string": (b"\x80\x02X\xff\xff\xff\xffpg_config.", "cut short"),
    "huge bytes": (b"\x80\x05\x96" + b"\xff" * 7 + b"\x00.", "refused BYTEARRAY8"),
    "key that doubles": (b"\x80\x02}K\x01" + b"q\x00h\x00\x86" * 200 + b"K\x01s.", "unhashable"),
    "key that nests": (b"\x80\x02})" + b"\x85" * 200_000 + b"K\x01s.", "unhashable"),
    "many lists": (b"\x80\x02(" + b"]" * 5_000_001 + b".", "limit of 5,000,000"),
    "many tuples": (b"\x80\x02(" + b")" * 2_500_001 + b".", "limit of 2,500,000"),
    "huge number": (b"\x80\x02\x8a\xff" + b"\x01" * 255 + b".", "refused LONG1"),
    "shared lists": (
        pickle.dumps({"entries": [{"profiling_name": "x", "input_sizes": [[1] * 64] * 2000}] * 2000}),
        "expands to more than",
    ),
    "huge world": (pickle.dumps({"pg_config": {"0": {"ranks": "[999999999]"}}}), "beyond the limit"),
    "deep json": (b'{"entries":' + b"[" * 100_000, "recursion"),
}


@pytest.mark.parametrize("name", BOMBS)
def test_bombs_are_refused(tmp_path, name):
    content, reason = BOMBS[name]
    assert reason in refusal(tmp_path, content)


@pytest.mark.parametrize("seed", quick_first(2, range(5)))
def test_random_damage_never_raises(skip, tmp_path, seed):
    dice = random.Random(seed)
    whole = (skip.write_dumps(tmp_path) / "trace_1").read_bytes()
    refused = 0
    for _ in range(60):
        damaged = bytearray(whole)
        damaged[dice.randrange(100, len(whole))] = dice.randrange(256)
        (tmp_path / "trace_1").write_bytes(damaged)
        refused += len(examine_folder(tmp_path)[1])
    assert 0 < refused < 60


def test_a_batch_of_sends_takes_the_state_of_its_last_entry(tmp_path):
    def batch(number, state):
        names = ["nccl:send 0->1", "nccl:recv 0<-1", "nccl:coalesced"]
        states = ["scheduled", "scheduled", state]
        return [{"profiling_name": n, "p2p_seq_id": number, "state": s} for n, s in zip(names, states, strict=True)]

    (tmp_path / "trace_0").write_text(json.dumps({"entries": batch(1, "completed") + batch(2, "scheduled")}))
    calls = read_dump(tmp_path / "trace_0", "trace_0").calls
    assert [call.pending for call in calls] == [False, False, True, True]
