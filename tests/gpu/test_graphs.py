"""CUDA graphs replay with the right values, refuse what a GPU refuses, and work in expandable segments."""

import pytest

EXPANDABLE = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
MISUSES = [
    "item",
    "mask",
    "host-index",
    "to-host",
    "from-host",
    "synchronize",
    "event",
    "outside",
    "default",
    "unjoined",
]


@pytest.mark.parametrize("program", ["train", "compute_only_on_replay", "fork_and_join", "compiled_constants"])
def test_a_replay_gives_the_eager_values(run_program, program):
    run_program(f"graphs.{program}").assert_succeeded()


@pytest.mark.parametrize("collectives", ["stand-in", "nccl"])
@pytest.mark.parametrize(
    ("ranks", "env"), [(1, {}), (2, EXPANDABLE), (3, {"NCCL_SHM_DISABLE": "1"})], ids=["alone", "shared", "sockets"]
)
def test_collectives_replay_between_eager_ones(run_program, collectives, ranks, env):
    run_program("graphs.communicate", ranks=ranks, env=env).assert_succeeded()


@pytest.mark.parametrize("collectives", ["stand-in", "nccl"])
def test_the_branches_of_a_graph_run_side_by_side(run_program, collectives):
    run_program("graphs.cross_two_groups", ranks=2).assert_succeeded()


@pytest.mark.parametrize("misuse", MISUSES)
def test_a_capture_refuses_what_a_gpu_does(run_program, misuse):
    run_program("graphs.misuse", misuse).assert_succeeded()


@pytest.mark.parametrize("mode", ["global", "thread_local"])
def test_the_mode_of_a_capture_decides_what_other_threads_may_do(run_program, mode):
    run_program("graphs.use_another_thread", mode).assert_succeeded()


def test_expandable_segments_reuse_holes_and_count_against_the_gpus_memory(run_program):
    run_program("graphs.expand_segments", env=EXPANDABLE, memory_mib=128).assert_succeeded()
