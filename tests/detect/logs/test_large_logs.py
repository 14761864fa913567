"""A log that is too large to keep whole loses nothing that matters."""

import itertools
import random

import pytest

from benchmarks.log_shapes import SHAPES
from faultbox import detect
from faultbox.detect.records import chunks, cleaning, folding, growing_log, plain_text, selection
from tests.detect.logs.samples import OUT_OF_MEMORY, PEER_CLOSED, STEPS, timeout, torchrun_report, traceback
from tests.tiers import quick_first

FILLER = "loading shard 17 of the training set\n"


def test_an_error_in_the_middle_keeps_its_line_number_and_its_frames(diagnose):
    error = traceback("RuntimeError: No route to host", source="store = TCPStore(host, port)")
    [cause] = diagnose((FILLER * 70_000 + error + FILLER * 70_000).encode()).causes
    assert (cause.rule, cause.evidence[0].line) == ("store-refused", 70_004)


@pytest.mark.large
def test_one_endless_line(diagnose):
    filler = FILLER.replace("\n", " ") * 70_000
    [cause] = diagnose(f"{filler}[rank5]: {OUT_OF_MEMORY} {filler}".encode()).causes
    assert (cause.kind, cause.ranks, cause.evidence[0].line) == ("gpu-out-of-memory", [5], 1)


@pytest.mark.parametrize("flood", [timeout(0), "Warning: the upload failed with an error\n"])
def test_a_flood_hides_no_other_error(diagnose, flood):
    diagnosis = diagnose(
        (flood * 20_000 + traceback("RuntimeError: CUDA error: misaligned address", 3) + flood * 20_000).encode()
    )
    assert [(cause.kind, cause.ranks) for cause in diagnosis.causes] == [("cuda-kernel-error", [3])]
    assert len(diagnosis.findings) <= 2


def test_what_is_kept_of_a_flood_is_bounded():
    kept = folding.fold(iter([timeout(0).encode() * 5000] * 10), folding.Words(frozenset({"timeout"})))
    assert sum(len(part.data) for part in kept) < 300_000


@pytest.fixture
def small_chunks(monkeypatch):
    """So that a log that can also be read whole has many seams, and is mostly left out."""
    for module, sizes in {
        folding: {"WHOLE": 9000},
        plain_text: {"BLOCK": 20_000},
        chunks: {"SIZE": 20_000, "LEAST": 4000},
        selection: {"ENDS": 4000, "FLOOD": 4, "RECENT": 2},
    }.items():
        for name, size in sizes.items():
            monkeypatch.setattr(module, name, size)


@pytest.mark.parametrize("seed", range(25))
def test_no_seam_loses_a_keyword_or_miscounts_a_line(small_chunks, monkeypatch, seed):
    monkeypatch.setattr(selection, "CONTEXT", 200)
    chance = random.Random(seed)
    lines = [
        f"rank {n} {'x' * chance.randrange(300)}{' Needle' * (chance.random() < 0.05)}".encode()
        for n in range(chance.randrange(100, 900))
    ]
    kept = {}
    for part in folding.fold(iter(line + b"\n" for line in lines), folding.Words(frozenset({"needle"}))):
        for number, line in enumerate(part.data.splitlines(), part.first_line):
            assert number not in kept
            kept[number] = line
    assert all(lines[number - 1] == line for number, line in kept.items())
    assert {number for number, line in enumerate(lines, 1) if b"Needle" in line} <= kept.keys()
    assert len(lines) in kept


FAILURES = [
    traceback(OUT_OF_MEMORY, 5),
    traceback("KeyError: 'x'", 61) + traceback(PEER_CLOSED, 9),
    traceback(OUT_OF_MEMORY, 40).replace("<module>", "try_batch"),
    "".join(timeout(rank) for rank in range(64) if rank != 33),
    "[rank17]: RuntimeError: CUDA error: invalid device ordinal\n",
    timeout(8) + torchrun_report({9: -9}, 9),
]


def output_of(shape, steps, size):
    """Whole steps, until there are so many bytes."""
    text = ""
    while len(text) < size:
        text += shape(next(steps))
    return text


def answer(diagnosis):
    return sorted((one.role, one.kind, one.ranks, one.evidence[0].line) for one in diagnosis.findings)


@pytest.mark.parametrize("seed", quick_first(1, range(2)))
@pytest.mark.parametrize("name", quick_first(5, SHAPES))
def test_a_folded_log_gives_the_answer_of_the_whole(diagnose, small_chunks, monkeypatch, name, seed):
    chance, steps = random.Random(f"{name} {seed}"), itertools.count(1)
    before, after = (output_of(SHAPES[name], steps, size) for size in (150_000, chance.choice([0, 100_000])))
    log = f"{before}\n{chance.choice(FAILURES)}{after}".encode()
    folded = diagnose(log)
    monkeypatch.setattr(folding, "WHOLE", len(log))
    assert answer(folded) == answer(diagnose(log))


@pytest.mark.parametrize("seed", range(20))
def test_the_sieve_keeps_what_a_look_at_every_line_would(small_chunks, monkeypatch, seed):
    chance = random.Random(seed)
    forms = [
        "[rank{}]: needle at {:x}, exit code {}",
        "{}: NEEDLE {:x} for pid {}",
        "gpu:{}:{} [{}] needle",
        "rank {} needle 7{} {}",
        "rank {} xid {} at {}",
        "step {} loss {}.{}",
        "",
    ]
    lines = (
        chance.choice(forms).format(
            chance.randrange(12), chance.getrandbits(chance.choice([7, 30])), chance.randrange(3)
        )
        for _ in range(9000)
    )
    ending = chance.choice(["\n", "\r\n", "\r"])
    blocks = [(line + ending).encode() for line in lines]
    words = folding.Words(frozenset({"needle", "xid 79 "}), frozenset({"loss"}))
    sifted = folding.fold(iter(blocks), words)
    monkeypatch.setattr(selection, "FLOOD", 1 << 30)
    assert sifted == folding.fold(iter(blocks), words)


def test_a_keyword_that_a_job_wears_out_is_still_found_before_other_words(small_chunks, monkeypatch):
    monkeypatch.setattr(selection, "MAX_SHAPES", 100)
    names = ("".join(letters) for letters in itertools.product("ghijklmnop", repeat=4))
    lines = [f"failed to decode {name}.jpg\n".encode() for name in names]
    lines[6000:6000] = needles = [b"the launch failed to start\n", b"it FAILED\n", "failed\u2026\n".encode()]
    kept = b"".join(part.data for part in folding.fold(iter(lines), folding.Words(frozenset({"failed"}))))
    assert all(needle in kept for needle in needles)
    assert len(kept) < sum(map(len, lines)) / 3


def test_a_counter_among_the_numbers_hides_no_rank_and_no_code():
    lines = [f"[rank{n % 64}]: task {n} failed with exit code 1\n".encode() for n in range(200_000)]
    lines[150_000] = other_rank = b"[rank70]: task 150000 failed with exit code 1\n"
    lines[100_000] = other_code = b"[rank32]: task 100000 failed with exit code 9\n"
    kept = b"".join(part.data for part in folding.fold(iter(lines), folding.Words(frozenset({"failed"}))))
    assert other_rank in kept and other_code in kept
    assert len(kept) < 400_000


def test_the_last_progress_of_each_of_thousands_of_ranks_is_kept():
    steps = ["".join(f"[rank{rank}]: step {step} loss 2.5\n" for rank in range(4096)).encode() for step in range(30)]
    kept = folding.fold(iter(steps), folding.Words(frozenset(), frozenset({"loss"})))
    assert steps[-1] in b"".join(part.data for part in kept)


ODD_CALLS = [{"size": 65}, {"op": "BROADCAST"}, None]


@pytest.mark.parametrize(
    ("size", "change"),
    [
        *((200, change) for change in ODD_CALLS),
        pytest.param(10_000, ODD_CALLS[0], marks=pytest.mark.large),
        *(pytest.param(10_000, change, marks=pytest.mark.slow) for change in ODD_CALLS[1:]),
    ],
)
def test_the_odd_one_of_many_ranks(diagnose, request, size, change):
    if size < 1000:
        request.getfixturevalue("small_chunks")
    odd = size * 7 // 9
    log = "".join(timeout(rank) if rank != odd else timeout(rank, **change) if change else "" for rank in range(size))
    [cause] = diagnose(f"world_size={size}\n{log}".encode()).causes
    kind = "collective-mismatch" if change else "rank-stalled"
    assert (cause.kind, cause.ranks, len(cause.waiting_ranks)) == (kind, [odd], size - 1)


@pytest.mark.large
def test_thousands_of_ranks_with_one_error_are_all_named(diagnose):
    log = "".join(traceback(PEER_CLOSED if rank % 3 else OUT_OF_MEMORY, rank) for rank in range(6000))
    [cause] = diagnose(log.encode()).causes
    assert (cause.kind, cause.ranks) == ("gpu-out-of-memory", list(range(0, 6000, 3)))


@pytest.mark.large
def test_one_kill_among_a_thousand_launchers_aborts(diagnose):
    log = "".join(
        timeout(8 * node) + torchrun_report({8 * node: -9 if node == 600 else -6}, 8 * node) for node in range(1000)
    )
    assert [(cause.kind, cause.ranks) for cause in diagnose(log.replace(timeout(4800), "").encode()).causes] == [
        ("rank-killed", [4800])
    ]


@pytest.mark.parametrize("seed", quick_first(2, range(8)))
def test_padding_between_the_events_changes_nothing(diagnose, seed):
    chance = random.Random(seed)
    caught = traceback(OUT_OF_MEMORY).replace("<module>", "try_batch")
    parts = [STEPS, caught, STEPS, caught, STEPS, chance.choice([timeout(0), traceback("KeyError: 'x'", 1), ""])]
    small, large = (
        diagnose("".join(part + FILLER * size * chance.randrange(3) for part in parts).encode()) for size in (0, 20_000)
    )
    assert [(one.kind, one.role, one.ranks) for one in large.findings] == [
        (one.kind, one.role, one.ranks) for one in small.findings
    ]


def kept_of(output, chance):
    """What `run` or `watch` would keep, if they also took a look now and then."""
    log, whole, at = growing_log.GrowingLog(detect.telling_words(detect.load_rules())), [], 0
    while at < len(output):
        size = chance.choice([1, 90, 1 << 16, 1 << 20])
        whole.append(log.add(output[at : at + size]))
        at += size
        if chance.random() < 0.1:
            log.folded_rest()
    return b"".join([*whole, log.folded_rest()])


@pytest.mark.parametrize("seed", quick_first(2, range(8)))
def test_what_is_kept_of_growing_output_gives_the_answer_that_a_short_log_does(diagnose, monkeypatch, seed):
    monkeypatch.setattr(growing_log, "KEPT_WHOLE", 5000)
    chance = random.Random(seed)
    caught = [traceback(OUT_OF_MEMORY, rank).replace("<module>", "try_batch") + STEPS for rank in range(6)]
    failures = [traceback("KeyError: 'x'", 1), traceback(OUT_OF_MEMORY, 7), "".join(map(timeout, range(1, 40))), ""]
    parts = [STEPS, *chance.sample(caught, chance.randrange(7)), chance.choice(failures), traceback(PEER_CLOSED, 9)]
    filler = chance.choice([FILLER, FILLER.replace("\n", "\r")])
    output = "".join(f"{part}{filler * chance.choice([0, 9000, 70_000])}\n" for part in parts).encode()
    kept = kept_of(output, chance)
    assert len(kept) < 3 << 20
    of_kept, unpadded = (diagnose(log) for log in (kept, "".join(parts).encode()))
    assert [(one.kind, one.role) for one in of_kept.findings] == [(one.kind, one.role) for one in unpadded.findings]
    assert [cause.ranks for cause in of_kept.causes] == [cause.ranks for cause in unpadded.causes]


def test_output_below_the_limit_is_kept_as_it_is():
    output = (FILLER * 100_000).encode()
    assert kept_of(output, random.Random(0)) == output


def test_a_repeat_is_still_known_for_one_when_the_kept_log_is_read():
    excerpts = [
        chunks.Excerpt(1, b"whole\n"),
        chunks.Excerpt(9, b"first repeat\n", is_repeat=True, start=100),
        chunks.Excerpt(10, b"second repeat\n", is_repeat=True, start=113),
        chunks.Excerpt(11, b"half a li", start=127),
        chunks.Excerpt(20, b"last\n", start=200),
    ]
    lines = cleaning.clean_lines([chunks.Excerpt(1, growing_log.with_gaps_marked(excerpts))])
    assert [(line.text, line.is_repeat) for line in lines] == [(e.data.decode().strip(), e.is_repeat) for e in excerpts]


def test_a_traceback_that_was_kept_without_its_frames_is_not_taken_for_fatal(diagnose):
    caught = [traceback(OUT_OF_MEMORY, rank).replace("<module>", "try_batch") + STEPS for rank in range(6)]
    log = (FILLER * 9000).join([STEPS, *caught, STEPS, traceback(OUT_OF_MEMORY, 7)])
    assert [(cause.kind, cause.ranks) for cause in diagnose(log.encode()).causes] == [("gpu-out-of-memory", [7])]
