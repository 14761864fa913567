"""What may not change an answer, on seeded random jobs. A failure names its seed."""

import random
from typing import get_args

import pytest

from faultbox import detect
from faultbox.detect.job.failures import Failure, Moment
from faultbox.detect.job.launch import JobLaunch
from faultbox.detect.job.links import link
from faultbox.detect.job.roles import judge
from faultbox.detect.rules.rule import Basis
from faultbox.model.findings import Finding
from faultbox.model.kinds import KINDS, Nature
from tests.detect.logs.samples import OUT_OF_MEMORY, PEER_CLOSED, timeout, torchrun_report, traceback
from tests.detect.logs.test_fates import BANNER
from tests.tiers import quick_first

FAULTS = {
    OUT_OF_MEMORY: "gpu-out-of-memory",
    "RuntimeError: CUDA error: uncorrectable ECC error encountered": "gpu-hardware",
    "ImportError: cannot import name 'Sharder' from 'trainlib'": "missing-symbol",
    "OSError: [Errno 28] No space left on device": "disk-full",
    "ZeroDivisionError: float division by zero": "user-exception",
}
NAMES = ["ValueError", "KeyError", "TypeError", "RuntimeError", "AssertionError", "IndexError", "ShardError"]
seeds = pytest.mark.parametrize("seed", range(40))


class RandomJob:
    """One rank fails, and the others complain. Its log comes in parts, between which a test puts what it likes."""

    def __init__(self, chance):
        self.size = chance.randrange(2, 9)
        self.culprit = chance.randrange(self.size)
        error, self.kind = chance.choice(list(FAULTS.items()))
        self.victims = [rank for rank in range(self.size) if rank != self.culprit]
        self.error = traceback(error, self.culprit)
        self.complaints = {rank: chance.choice([timeout(rank), traceback(PEER_CLOSED, rank)]) for rank in self.victims}
        self.report = torchrun_report({self.culprit: 1}) if chance.random() < 0.5 else ""

    def log(self, before="", between=""):
        return before + steps(5) + self.error + between + "".join(self.complaints.values()) + self.report

    @property
    def answer(self):
        return [(self.kind, [self.culprit])]


def steps(count, first=1, tag=""):
    return "".join(f"{tag}step {n} loss {1 / n:.3f}\n" for n in range(first, first + count))


def causes(diagnosis):
    return [(cause.kind, cause.ranks) for cause in diagnosis.causes]


@seeds
def test_other_ranks_output(diagnose, seed):
    job = RandomJob(chance := random.Random(seed))
    tag = chance.choice(["", f"[rank{job.victims[0]}]: ", f"rank {job.victims[0]} "])
    for count in (0, 2, 3, 12, 300):
        assert causes(diagnose(job.log(between=steps(count, 6, tag)))) == job.answer, count


@pytest.mark.parametrize("seed", quick_first(1, range(6)))
def test_the_size_of_the_log(diagnose, seed):
    job = RandomJob(random.Random(seed))
    chatter = "".join(f"[rank{job.victims[0]}]: reading shard {n} of the training set\n" for n in range(8000))
    assert causes(diagnose(job.log(before=chatter + steps(9000), between=chatter))) == job.answer


@pytest.mark.parametrize("ranks", [(None, None), (1, 1), (1, 2)])
@pytest.mark.parametrize("other", [OUT_OF_MEMORY, PEER_CLOSED])
@pytest.mark.parametrize("is_first", [True, False])
def test_the_name_of_an_exception(diagnose, ranks, other, is_first):
    def roles(name):
        errors = [traceback(f"{name}: no labels", ranks[0]), traceback(other, ranks[1])]
        return tuple((one.role, one.kind) for one in diagnose("".join(errors[:: 1 if is_first else -1])).findings)

    assert len(set(map(roles, NAMES))) == 1


@seeds
def test_the_order_of_files(tmp_path, seed):
    job = RandomJob(chance := random.Random(seed))
    texts = {f"rank{rank}.log": steps(5) + job.complaints.get(rank, job.error) for rank in range(job.size)}
    for name, text in (texts | {"launcher.log": job.report or "starting\n"}).items():
        (tmp_path / name).write_text(text)
    files = sorted(tmp_path.iterdir())
    first = detect.diagnose(files)
    assert causes(first) == job.answer
    assert detect.diagnose(chance.sample(files, len(files))) == first


@seeds
def test_earlier_launches(diagnose, seed):
    chance = random.Random(seed)
    earlier = [RandomJob(chance) for _ in range(chance.randrange(1, 4))]
    job = RandomJob(chance)
    last = chance.choice([job.log(), steps(5), timeout(0), "Training completed.\n", torchrun_report({1: -9})])

    def on_day(day, log):
        return (BANNER.format("03:00:00") + log).replace("0102 ", f"01{day:02} ").replace("E102 ", f"E1{day:02} ")

    alone = diagnose(on_day(20, last))
    appended = diagnose("".join(on_day(10 + day, one.log()) for day, one in enumerate(earlier)) + on_day(20, last))

    assert (appended.status, causes(appended)) == (alone.status, causes(alone))
    warnings = {(one.kind, *one.ranks) for one in appended.findings if one.role == "warning"}
    assert warnings == {(one.kind, one.culprit) for one in earlier}


@pytest.mark.parametrize("seed", range(300))
def test_no_cycle_can_be_built(seed):
    chance, launch = random.Random(seed), JobLaunch()
    for _ in range(chance.randrange(2, 12)):
        kind, rank = chance.choice(list(KINDS)), chance.choice([None, 0, 1, 2])
        nature = chance.choice([KINDS[kind].nature, KINDS[kind].nature, chance.choice(get_args(Nature))])
        moment = chance.choice([None, Moment(chance.randrange(9), chance.choice("ab"), chance.randrange(1, 9))])
        failure = Failure(
            Finding(kind=kind, ranks=chance.choice([[], [0], [1, 2]])),
            nature,
            chance.choice(get_args(Basis)),
            moment=moment,
        )
        launch.conclusions.append(failure) if rank is None else launch.member(rank).suffer(failure)

    links = link(launch.failures)
    for failure in launch.failures:
        chain = [failure]
        while chain[-1] in links:
            assert links[chain[-1]].source not in chain
            chain.append(links[chain[-1]].source)
    assert judge([launch])[0].causes or all(one.nature == "cleaned up" for one in launch.failures)


@seeds
def test_every_finding_and_every_rank_is_explained(diagnose, seed):
    job = RandomJob(random.Random(seed))
    diagnosis = diagnose(job.log())
    assert all(finding.because.endswith(".") for finding in diagnosis.findings)
    root, *rest = diagnosis.explanation
    assert (root.ranks, root.kind, root.role, root.follows) == ([job.culprit], job.kind, "cause", None)
    assert sorted(rank for account in rest for rank in account.ranks) == job.victims
    assert all(account.follows == 0 and f"rank {job.culprit}" in account.link for account in rest)
