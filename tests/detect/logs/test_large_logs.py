"""A log that is too large to keep whole loses nothing that matters."""

import random

import pytest

from faultbox import detect
from faultbox.detect.records import chunks, cleaning, folding, gaps, growing_log
from tests.detect.logs.samples import OUT_OF_MEMORY, PEER_CLOSED, STEPS, timeout, torchrun_report, traceback

FILLER = "loading shard 17 of the training set\n"


def test_an_error_in_the_middle_keeps_its_line_number_and_its_frames(diagnose):
    error = traceback("RuntimeError: No route to host", source="store = TCPStore(host, port)")
    [cause] = diagnose((FILLER * 70_000 + error + FILLER * 70_000).encode()).causes
    assert (cause.rule, cause.evidence[0].line) == ("store-refused", 70_004)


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


@pytest.mark.parametrize("seed", range(25))
def test_no_seam_loses_a_keyword_or_miscounts_a_line(monkeypatch, seed):
    for module, sizes in {
        folding: {"WHOLE": 9000, "ENDS": 300, "CONTEXT": 200},
        chunks: {"SIZE": 9000, "LEAST": 4000},
    }.items():
        for name, size in sizes.items():
            monkeypatch.setattr(module, name, size)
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


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("", "rank-stalled"),
        (timeout(7777, op="BROADCAST"), "collective-mismatch"),
        (timeout(7777, size=65), "collective-mismatch"),
    ],
)
def test_the_odd_one_of_ten_thousand_ranks(diagnose, line, kind):
    log = "".join(line if rank == 7777 else timeout(rank) for rank in range(10_000))
    [cause] = diagnose(f"world_size=10000\n{log}".encode()).causes
    assert (cause.kind, cause.ranks, len(cause.waiting_ranks)) == (kind, [7777], 9999)


def test_thousands_of_ranks_with_one_error_are_all_named(diagnose):
    log = "".join(traceback(PEER_CLOSED if rank % 3 else OUT_OF_MEMORY, rank) for rank in range(6000))
    [cause] = diagnose(log.encode()).causes
    assert (cause.kind, cause.ranks) == ("gpu-out-of-memory", list(range(0, 6000, 3)))


def test_one_kill_among_a_thousand_launchers_aborts(diagnose):
    log = "".join(
        timeout(8 * node) + torchrun_report({8 * node: -9 if node == 600 else -6}, 8 * node) for node in range(1000)
    )
    assert [(cause.kind, cause.ranks) for cause in diagnose(log.replace(timeout(4800), "").encode()).causes] == [
        ("rank-killed", [4800])
    ]


@pytest.mark.parametrize("seed", range(8))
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


@pytest.mark.parametrize("seed", range(8))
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
    lines = cleaning.clean_lines([chunks.Excerpt(1, gaps.with_gaps_marked(excerpts))])
    assert [(line.text, line.is_repeat) for line in lines] == [(e.data.decode().strip(), e.is_repeat) for e in excerpts]


def test_a_traceback_that_was_kept_without_its_frames_is_not_taken_for_fatal(diagnose):
    caught = [traceback(OUT_OF_MEMORY, rank).replace("<module>", "try_batch") + STEPS for rank in range(6)]
    log = (FILLER * 9000).join([STEPS, *caught, STEPS, traceback(OUT_OF_MEMORY, 7)])
    assert [(cause.kind, cause.ranks) for cause in diagnose(log.encode()).causes] == [("gpu-out-of-memory", [7])]
