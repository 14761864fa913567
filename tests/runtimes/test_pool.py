"""The one pool of warm nodes, with nodes that cost nothing."""

import contextlib
import random

import pytest

from faultbox.plumbing.errors import HarnessError, Skip
from faultbox.runtimes.pool import NodePool, ShapeCannotStart


class Maker:
    def __init__(self):
        self.made, self.failures = [], {}

    def __call__(self, shape):
        if shape in self.failures:
            raise self.failures.pop(shape)
        self.made.append(node := Node(shape))
        return node

    @property
    def open(self):
        return [node for node in self.made if not node.closings]


class Node:
    def __init__(self, shape):
        self.shape, self.has_died, self.closings = shape, False, 0

    def close(self):
        self.closings += 1


def borrow(pool, shapes, reset=lambda node: True):
    with pool.lend(shapes, reset) as nodes:
        return nodes


def test_a_node_is_used_again_unless_it_died_or_was_changed():
    pool = NodePool(Maker())
    dead, changed, kept = borrow(pool, "abc", lambda node: node.shape != "b")
    dead.has_died = True
    assert set(borrow(pool, "abc")) & {dead, changed, kept} == {kept}
    assert (dead.closings, changed.closings, kept.closings) == (1, 1, 0)


@pytest.mark.parametrize("error", [HarnessError("lost"), Skip("the job's own"), KeyboardInterrupt()])
def test_no_node_is_trusted_after_its_job_has_failed(error):
    pool = NodePool(maker := Maker())
    with pytest.raises(type(error)), pool.lend("aa", lambda node: True):
        raise error
    assert maker.open == []
    assert borrow(pool, "aa")


def test_a_passing_failure_to_start_is_not_remembered():
    pool = NodePool(maker := Maker())
    for use in (lambda: borrow(pool, "ab"), lambda: pool.share("b")):
        pool.discard(lambda shape: True)
        maker.failures["b"] = HarnessError("not now")
        with pytest.raises(HarnessError, match="not now"):
            use()
        assert maker.open == []
        assert use()


@pytest.mark.parametrize("error", [ShapeCannotStart("no such image"), Skip("not allowed")])
def test_what_would_fail_again_is_tried_once(error):
    pool = NodePool(maker := Maker())
    maker.failures["a"] = error
    for _ in range(2):
        with pytest.raises(type(error)):
            borrow(pool, "aa")
    assert borrow(pool, "a")  # There may be room for fewer.


def test_a_shared_node_serves_every_job_until_it_dies():
    pool = NodePool(Maker())
    pool.stock("a")
    first = pool.share("a")
    assert first is pool.share("a") is not pool.share("b")
    first.has_died = True
    assert pool.share("a") is not first


@pytest.mark.parametrize("seed", range(10))
def test_no_node_has_two_jobs_and_each_is_closed_once(seed):
    chance, maker = random.Random(seed), Maker()
    pool = NodePool(maker, room=4)
    for _ in range(20):
        with contextlib.ExitStack() as jobs:
            wanted = [chance.choices("abc", k=chance.randint(1, 3)) for _ in range(chance.randint(1, 3))]
            lent = [jobs.enter_context(pool.lend(shapes, lambda node: node.shape != "c")) for shapes in wanted]
            nodes = [node for job in lent for node in job]
            assert [[node.shape for node in job] for job in lent] == wanted
            assert len(set(nodes)) == len(nodes)
            assert not any(node.closings or node.has_died for node in nodes)
            chance.choice(nodes).has_died = chance.random() < 0.3
        assert len(maker.open) <= 4
    pool.close()
    assert {node.closings for node in maker.made} == {1}
