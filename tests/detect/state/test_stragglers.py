"""A slow rank, and the healthy jobs that resemble one."""

import random
from dataclasses import replace

import pytest

from tests.detect.state.simulation import Op, Simulation, blamed, ddp, findings
from tests.tiers import quick_first


def slowed(program: list[Op], name: str = "all_reduce", seconds: float = 0.5) -> list[Op]:
    return [replace(op, work=seconds) if op.name == name else op for op in program]


@pytest.mark.parametrize("backend", ["gloo", "nccl"])
@pytest.mark.parametrize("skew", [0, 0.5, -0.5, -40])
@pytest.mark.parametrize(("size", "culprits"), [(2, [0]), (2, [1]), (4, [2]), (8, [0, 7])])
def test_a_slow_rank_whatever_the_clocks(tmp_path, backend, skew, size, culprits):
    programs = [slowed(ddp()) if rank in culprits else ddp() for rank in range(size)]
    simulation = Simulation(programs, backend=backend, skew=dict.fromkeys(range(size // 2, size), skew))
    [finding] = findings(simulation.write_evidence(tmp_path / "whole", per_node=size // 2))
    assert (finding.kind, finding.role, finding.ranks) == ("straggler", "cause", culprits)
    assert finding.facts["delay_seconds"] == pytest.approx(0.5, abs=0.02)
    assert blamed(simulation.write_dumps(tmp_path / "bare")) == [("straggler", culprits)]


def test_a_slow_rank_in_a_job_of_one_call(tmp_path):
    program = [Op("all_reduce", 3)] * 8
    assert blamed(Simulation([program, program, slowed(program)]).write_dumps(tmp_path)) == [("straggler", [2])]


def test_skew_alone_in_a_job_of_one_call(tmp_path):
    program = [Op("all_reduce", 3, work=0.05)] * 8
    assert findings(Simulation([program] * 3, skew={2: 0.5}).write_dumps(tmp_path)) == []


@pytest.mark.parametrize("every", [2, 5])
@pytest.mark.parametrize("own_barrier", [False, True])
def test_checkpoints_now_and_then(tmp_path, every, own_barrier):
    def program(saving_seconds: float) -> list[Op]:
        step = [Op("all_reduce", 11), Op("barrier", 13)]
        saving = (
            [*step, Op("barrier", 16, work=saving_seconds)] if own_barrier else slowed(step, "barrier", saving_seconds)
        )
        return (step * (every - 1) + saving) * 10

    assert findings(Simulation([program(2), program(0), program(0)]).write_evidence(tmp_path)) == []


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("size", quick_first(1, [4, 64]))
def test_an_overloaded_machine(tmp_path, seed, size):
    dice = random.Random(seed)
    programs = [[replace(op, work=dice.uniform(0, 0.3) + 0.02 * rank) for op in ddp()] for rank in range(size)]
    assert findings(Simulation(programs).write_evidence(tmp_path, per_node=8)) == []


@pytest.mark.parametrize(("every", "expected"), [(1, [("straggler", [1])]), (3, [])])
def test_late_at_the_barrier_after_a_run_of_layers(tmp_path, every, expected):
    layers = [Op("all_gather", 10)] * 3 + [Op("reduce_scatter", 11)] * 3
    programs = [[*layers * every, Op("barrier", 13, work=0.5 if rank == 1 else 0.001)] * 6 for rank in range(3)]
    assert blamed(Simulation(programs).write_evidence(tmp_path, 3)) == expected
