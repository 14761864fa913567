"""Skips, mismatches, stalls and deadlocks, in jobs shaped like DDP and like a pipeline."""

import pickle
from dataclasses import replace

import pytest

from tests.detect.state.simulation import (
    C10D,
    Op,
    Simulation,
    blamed,
    ddp,
    ended,
    findings,
    idling,
    inside,
    pipeline,
    position,
    until,
    without,
)

backends = pytest.mark.parametrize("backend", ["gloo", "nccl"])
TIMED_OUT = f"""Traceback (most recent call last):
  File "job.py", line 13, in main
  File "{C10D}", line 9, in {{}}
RuntimeError: Timed out waiting 1000ms for recv operation to complete
"""
RAISED = 'Traceback (most recent call last):\n  File "job.py", line 12, in main\nValueError: bad batch\n'


def job(size: int, odd: dict[int, list[Op]], backend: str = "gloo") -> Simulation:
    return Simulation([odd.get(rank, ddp()) for rank in range(size)], backend=backend)


@backends
@pytest.mark.parametrize("op", ["barrier", "all_reduce"])
@pytest.mark.parametrize("step", range(1, 7))
@pytest.mark.parametrize(("size", "culprit"), [(2, 0), (2, 1), (3, 1), (8, 7)])
def test_a_skip_in_any_step(tmp_path, backend, op, step, size, culprit):
    [finding] = findings(job(size, {culprit: without(ddp(), op, step)}, backend).write_evidence(tmp_path))
    assert (finding.kind, finding.facts["op"]) == ("skipped-collective", op)
    undecidable = (size, step, op) == (2, 1, "all_reduce")
    assert finding.ranks == ([] if undecidable else [culprit])
    assert sorted(finding.ranks + finding.waiting_ranks) == list(range(size))


def test_history_outvotes_a_majority_that_skipped(tmp_path):
    simulation = job(4, dict.fromkeys([0, 1, 3], without(ddp(), "barrier", 4)))
    assert blamed(simulation.write_dumps(tmp_path)) == [("skipped-collective", [0, 1, 3])]


def test_a_skip_that_nccl_paired_silently(tmp_path):
    step = [Op("all_reduce", 11, 1), Op("barrier", 13)]
    simulation = Simulation([step * 3] * 2, backend="nccl")
    culprit = simulation.dump(1)
    for entry, following in zip(
        culprit["entries"][1:], Simulation([step * 4] * 2, backend="nccl").dump(1)["entries"][2:], strict=False
    ):
        entry.update(
            profiling_name=following["profiling_name"],
            frames=following["frames"],
            input_sizes=following["input_sizes"],
            input_dtypes=following["input_dtypes"],
        )
    [finding] = findings(simulation.write_evidence(tmp_path, ends={1: {"dump": culprit}}))
    assert (finding.kind, finding.role, finding.ranks, finding.facts["op"]) == (
        "skipped-collective",
        "cause",
        [1],
        "barrier",
    )


def test_a_rank_with_less_data_that_went_on_after_the_loop(tmp_path):
    last = [Op("all_gather", 40)]
    simulation = Simulation([ddp(5) + last, ddp(6) + last])
    assert blamed(simulation.write_dumps(tmp_path)) == [("skipped-collective", [0])]


@pytest.mark.parametrize(
    "change", [{"name": "broadcast"}, {"name": "broadcast", "line": 9}, {"size": 7}, {"dtype": "Half"}]
)
@pytest.mark.parametrize(("size", "step"), [(2, 3), (4, 1), (4, 6)])
def test_a_mismatch(tmp_path, change, size, step):
    program = ddp()
    index = position(program, "all_reduce", step)
    program[index] = replace(program[index], **change)
    [finding] = findings(job(size, {0: program}).write_dumps(tmp_path))
    assert (finding.kind, finding.ranks) == ("collective-mismatch", [0])
    assert finding.facts["differs"] == {"name": "op", "size": "shape", "dtype": "dtype"}[next(iter(change))]


@pytest.mark.parametrize(("size", "aborted"), [(2, 0), (2, 1), (4, 0)])
def test_a_mismatch_in_which_gloo_aborts_the_rank_that_expected_less(tmp_path, size, aborted):
    program = ddp()
    index = position(program, "all_reduce", 4)
    program[index] = replace(program[index], size=40 if aborted else 10)
    log = "what():  [enforce fail at pair.cc:464] op.preamble.length <= op.nbytes. 8 vs 4\n"
    ends = {aborted: ended(-6, 1, dump=None, stack=None, log=log)}
    assert blamed(job(size, {0: program}).write_evidence(tmp_path, ends=ends)) == [("collective-mismatch", [0])]


def test_a_run_of_one_call_may_be_longer_than_the_run_that_began_the_job(tmp_path):
    gradients, epoch_ends = Op("all_reduce", 13, 81), [Op("all_reduce", 14, 1), Op("barrier", 17)]
    first_epoch = [Op("broadcast", 12), *[gradients] * 3, *epoch_ends]
    programs = [first_epoch + [gradients] * steps + epoch_ends for steps in (3, 4)]
    log = "what():  [enforce fail at pair.cc:464] op.preamble.length <= op.nbytes. 84 vs 4\n"
    ends = {0: ended(-6, 1, dump=None, stack=None, log=log)}
    assert [ranks for _, ranks in blamed(Simulation(programs).write_evidence(tmp_path, ends=ends))] == [[0]]


@pytest.mark.parametrize("step", [1, 2, 3])
def test_nccl_queues_a_whole_step_behind_a_skipped_barrier(tmp_path, step):
    programs, groups = pipeline(replicas=2, stages=2)
    ahead = Simulation(programs, groups, "nccl").dump(3)
    length = len(programs[3]) // 4
    skipped, queued = ahead["entries"][step * length - 1], ahead["entries"][step * length : (step + 1) * length]
    queued[-1]["collective_seq_id"] = skipped["collective_seq_id"]
    ahead["entries"][step * length - 1 :] = [entry | {"state": "scheduled"} for entry in queued]
    programs[3] = without(programs[3], "barrier", step)
    folder = Simulation(programs, groups, "nccl").write_evidence(tmp_path, ends={3: {"dump": ahead}})
    assert blamed(folder) == [("skipped-collective", [3])]


def test_two_ranks_with_no_history_name_no_culprit(tmp_path):
    simulation = Simulation([[Op("all_reduce", 3, size)] for size in (4, 8)])
    assert blamed(simulation.write_dumps(tmp_path)) == [("collective-mismatch", [])]


def test_a_stall_is_quoted_at_its_line(tmp_path):
    simulation = job(4, {2: until(ddp(), "barrier", 3)})
    ends = {3: ended(1, 1, log=TIMED_OUT.format("barrier")), 2: idling() | ended(-15, 1.1)}
    [finding] = findings(simulation.write_evidence(tmp_path, ends=ends))
    assert (finding.kind, finding.confidence, finding.ranks, finding.nodes) == ("rank-stalled", "high", [2], [1])
    assert finding.waiting_ranks == [0, 1, 3]
    quote = finding.evidence[0]
    assert (quote.file, quote.line, quote.text) == ("node1/rank2.stack", 2, 'File "job.py", line 7 in load_batch')


def test_independent_culprits_are_each_reported(tmp_path):
    early = until(ddp(), "barrier", 3)
    simulation = job(6, {0: early, 2: early, 5: without(ddp(), "barrier", 3)})
    ends = {0: idling(), 2: {"state": "stopped", "exit_code": None, "dump": None}}
    assert sorted(blamed(simulation.write_evidence(tmp_path, ends=ends))) == [
        ("rank-stalled", [0, 2]),
        ("skipped-collective", [5]),
    ]


def test_a_rank_that_raised_is_the_cause_and_not_the_sibling_cut_short(tmp_path):
    early = until(ddp(), "barrier", 3)
    ends = {0: ended(1, 1, log=RAISED), 1: idling() | ended(-15, 1.1)}
    assert blamed(job(4, {0: early, 1: early}).write_evidence(tmp_path, ends=ends)) == [("user-exception", [0])]


def test_so_is_one_that_left_only_its_exit_status(tmp_path):
    early = until(ddp(), "barrier", 3)
    ends = {0: ended(3, 1), 1: idling() | ended(-15, 1.1)}
    [finding] = findings(job(4, {0: early, 1: early}).write_evidence(tmp_path, ends=ends))
    assert (finding.rule, finding.ranks, finding.facts) == ("exit-status", [0], {"exit_code": 3})


@pytest.mark.parametrize("size", [2, 4])
def test_a_skipped_backward_that_meets_the_first_barrier(tmp_path, size):
    steps = [Op("all_reduce", 11, 20)] * 4
    simulation = Simulation(
        [[*steps[: 3 if rank == 1 else 4], Op("barrier", 31)] for rank in range(size)], backend="nccl"
    )
    ends = {rank: {"dump": simulation.dump(rank)} for rank in range(size)}
    for entry in (entry for end in ends.values() for entry in end["dump"]["entries"]):
        if "barrier" not in entry["profiling_name"]:
            entry["frames"] = []  # Autograd's thread has no Python stack.
    assert blamed(simulation.write_evidence(tmp_path, ends=ends)) == [("skipped-collective", [1])]


@pytest.mark.parametrize("end", [ended(-15, 1.1), {"state": "running", "exit_code": None}])
def test_a_victim_caught_in_its_exit_handlers_is_neither_stalled_nor_finished(tmp_path, end):
    exiting = {"stack": [("/usr/lib/python3.11/weakref.py", 666, "_exitfunc")], "log": TIMED_OUT.format("barrier")}
    simulation = job(3, {1: until(ddp(), "barrier", 3), 2: until(ddp(), "barrier", 3)})
    ends = {0: ended(1, 1, log=TIMED_OUT.format("barrier")), 1: end | exiting, 2: idling()}
    assert blamed(simulation.write_evidence(tmp_path, ends=ends)) == [("rank-stalled", [2])]


@backends
def test_a_ring_through_four_groups_is_one_deadlock_and_not_two_skips(tmp_path, backend):
    programs, groups = pipeline(replicas=2, stages=2)
    for program in (programs[0], programs[3]):
        index = position(program, "all_reduce", 3)
        program[index : index + 2] = reversed(program[index : index + 2])
    [finding] = findings(Simulation(programs, groups, backend).write_evidence(tmp_path))
    assert (finding.kind, finding.ranks, finding.facts["cycle"]) == ("deadlock", [0, 3], [0, 1, 3, 2])


def test_a_victim_that_was_ended_before_it_could_print_its_error(tmp_path):
    ends = {
        0: ended(-15, 1, stack=[(C10D, 9, "_distributed_excepthook")]),
        1: ended(1, 0.9, log=TIMED_OUT),
        2: idling(),
    }
    assert blamed(job(3, {2: until(ddp(), "barrier", 3)}).write_evidence(tmp_path, ends=ends)) == [
        ("rank-stalled", [2])
    ]


def test_an_error_raised_after_the_watchdogs_abort_hides_no_stall(tmp_path):
    ends = {
        0: ended(-6, 1, stack=None, log=RAISED.replace("Traceback", "[rank0]: Traceback")),
        1: idling() | ended(-15, 2),
    }
    folder = job(2, {1: until(ddp(), "barrier", 3)}, "nccl").write_evidence(tmp_path, ends=ends)
    assert blamed(folder) == [("rank-stalled", [1])]


def test_a_rank_held_in_destroy_process_group_has_skipped(tmp_path):
    ends = {1: {"state": "running", "exit_code": None, "stack": inside("destroy_process_group")}}
    simulation = job(3, {1: without(ddp(), "barrier", 6)}, "nccl")
    assert blamed(simulation.write_evidence(tmp_path, ends=ends)) == [("skipped-collective", [1])]


@backends
@pytest.mark.parametrize("culprit", [0, 3])
def test_a_missing_dump_is_evidence(tmp_path, backend, culprit):
    job(4, {culprit: until(ddp(), "barrier", 3)}, backend).write_dumps(tmp_path)
    (tmp_path / f"trace_{culprit}").unlink()
    assert blamed(tmp_path) == [("rank-stalled", [culprit])]


def test_one_dump_of_many_blames_nobody(tmp_path):
    (tmp_path / "trace_0").write_bytes(pickle.dumps(job(8, {5: []}, "nccl").dump(0)))
    assert blamed(tmp_path) == [("collective-timeout", [])]


@backends
@pytest.mark.parametrize("culprit", range(6))
@pytest.mark.parametrize("calls", [0, 1, 9, 12])
def test_a_stall_in_a_pipeline_is_followed_to_its_end(tmp_path, backend, culprit, calls):
    programs, groups = pipeline(replicas=2, stages=3)
    del programs[culprit][calls:]
    folder = Simulation(programs, groups, backend).write_evidence(tmp_path, ends={culprit: idling()})
    assert blamed(folder) == [("rank-stalled", [culprit])]


@backends
@pytest.mark.parametrize("culprit", [0, 3])
@pytest.mark.parametrize(
    ("op", "occurrence"), [*(("all_reduce", n) for n in range(1, 9)), *(("barrier", n) for n in range(1, 5))]
)
def test_a_skip_in_a_pipeline(tmp_path, backend, culprit, op, occurrence):
    programs, groups = pipeline(replicas=2, stages=2)
    programs[culprit] = without(programs[culprit], op, occurrence)
    [finding] = findings(Simulation(programs, groups, backend).write_evidence(tmp_path))
    assert (finding.kind, finding.ranks, finding.facts["op"]) == ("skipped-collective", [culprit], op)


@backends
@pytest.mark.parametrize("step", range(1, 5))
@pytest.mark.parametrize(("culprit", "op"), [(0, "send"), (0, "recv"), (3, "send"), (3, "recv")])
def test_a_skipped_send_or_receive(tmp_path, backend, step, culprit, op):
    programs, groups = pipeline(replicas=2, stages=2)
    programs[culprit] = without(programs[culprit], op, step)
    [finding] = findings(Simulation(programs, groups, backend).write_evidence(tmp_path))
    # With no earlier step, or with both ends in calls that Gloo does not record, either end may be at fault.
    if (backend, step) == ("nccl", 1) or (backend == "gloo" and (culprit, op) in [(0, "send"), (3, "recv")]):
        assert (finding.kind, finding.ranks) == ("deadlock", groups[f"p{culprit // 2}"])
    else:
        assert (finding.kind, finding.ranks, finding.facts["op"]) == ("skipped-collective", [culprit], op)


@backends
@pytest.mark.parametrize("good_steps", [0, 3])
def test_groups_entered_in_opposite_order(tmp_path, backend, good_steps):
    step = [Op("all_reduce", 10, group="a"), Op("all_reduce", 11, group="b")]
    programs = [[Op("barrier", 5), *step * good_steps, *(step[::-1] if rank == 2 else step)] for rank in range(4)]
    groups = {name: [0, 1, 2, 3] for name in "ab"}
    [finding] = findings(Simulation(programs, groups, backend).write_dumps(tmp_path))
    assert (finding.kind, finding.ranks, finding.facts["cycle"]) == ("deadlock", [2], [0, 2])


@backends
@pytest.mark.parametrize("warm", [False, True])
def test_a_ring_of_three(tmp_path, backend, warm):
    groups = {"a": [0, 1], "b": [1, 2], "c": [0, 2]}
    programs = [
        [
            Op("barrier", 3),
            *(Op("broadcast", 5, group=name) for name in groups if warm and rank in groups[name]),
            Op("all_reduce", 10, group=name),
        ]
        for rank, name in enumerate(groups)
    ]
    [finding] = findings(Simulation(programs, groups, backend).write_dumps(tmp_path))
    if backend == "gloo" and not warm:  # Gloo shows a group's members only once they have called in it.
        assert (finding.kind, finding.confidence) == ("deadlock", "medium")
    else:
        assert (finding.kind, finding.facts["cycle"]) == ("deadlock", [0, 1, 2])


def test_nccl_queues_both_calls_of_a_deadlock(tmp_path):
    step = [Op("all_reduce", 10, group="a"), Op("all_reduce", 11, group="b")]
    simulation = Simulation([step] * 2, {"a": [0, 1], "b": [0, 1]}, "nccl")
    for rank, order in enumerate([1, -1]):
        dump = simulation.dump(rank)
        dump["entries"] = [entry | {"state": "scheduled"} for entry in dump["entries"][::order]]
        (tmp_path / f"trace_{rank}").write_bytes(pickle.dumps(dump))
    [finding] = findings(tmp_path)
    assert (finding.kind, finding.facts["cycle"]) == ("deadlock", [0, 1])


def test_a_device_that_stopped_reporting(tmp_path):
    simulation = job(3, {}, "nccl")
    for rank, unfinished in enumerate([2, 6, 2]):
        dump = simulation.dump(rank)
        dump["entries"] = [entry | {"state": "scheduled"} for entry in dump["entries"][-unfinished:]]
        (tmp_path / f"trace_{rank}").write_bytes(pickle.dumps(dump))
    assert [(finding.rule, finding.ranks) for finding in findings(tmp_path)] == [("dump-device-stuck", [1])]


@pytest.mark.parametrize("lines_between", range(1, 6))
def test_comments_in_the_source_do_not_turn_a_mismatch_into_a_skip(tmp_path, lines_between):
    usual, other = [Op("all_reduce", 5)], [Op("broadcast", 6 + lines_between)]
    assert blamed(Simulation([usual, other, usual]).write_dumps(tmp_path)) == [("collective-mismatch", [1])]


@pytest.mark.parametrize(("step", "culprits"), [(0, []), (1, [1]), (3, [1])])
def test_of_two_ranks_the_one_that_made_its_call_is_never_blamed(tmp_path, step, culprits):
    """As under the Hugging Face Trainer, where DDP's line makes two calls in a row."""
    program = [
        Op("broadcast", 2),
        *[Op("all_gather", 5), Op("all_reduce", 9, 40), Op("all_reduce", 9, 16, dtype="Int")] * 5,
    ]
    [finding] = findings(Simulation([program, program[: 1 + 3 * step] + program[2 + 3 * step :]]).write_dumps(tmp_path))
    assert (finding.ranks, finding.confidence) == (culprits, "medium")
