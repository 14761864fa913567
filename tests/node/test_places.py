"""A rank's place in the job, whatever its launcher calls it."""

import random

import pytest

from faultbox.node.places import local_rank_in, place_of_rank


def places_given(ranks, of_node, job_size):
    """Each is a rank's number and variables, in the order of their arrival."""
    given = []
    for rank, variables in ranks:
        given.append(place_of_rank(rank, {k: str(v) for k, v in variables.items()}, of_node, job_size, given))
    return given


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("told_by", ["REPLICA_GROUP_ID", "CUDA_VISIBLE_DEVICES", None])
def test_replica_groups_fill_each_nodes_places_in_any_order_of_arrival(seed, told_by):
    dice = random.Random(seed)
    for _ in range(50):
        nodes, each, size = dice.choice([2, 4]), dice.choice([1, 2, 4]), dice.choice([1, 2, 4, 8])
        node, on_node = dice.randrange(nodes), min(size, each)
        of_node = range(node * each, (node + 1) * each)
        arrivals, ranks = dice.sample(of_node, each), []
        for place in arrivals:
            own = {"WORLD_SIZE": min(size, nodes * each), "LOCAL_RANK": place % on_node, "LOCAL_WORLD_SIZE": on_node}
            clues = {"REPLICA_GROUP_ID": place // size, "CUDA_VISIBLE_DEVICES": place % each - place % on_node}
            ranks.append((place % size, own | ({told_by: clues[told_by]} if told_by else {})))
        given = places_given(ranks, of_node, nodes * each)
        assert sorted(given) == list(of_node)
        assert given == arrivals or (told_by is None and size < each)


@pytest.mark.parametrize("size", ["4", "6", "", "four"])
def test_a_rank_of_the_whole_job_keeps_its_number_on_any_node(size):
    assert places_given([(0, {"WORLD_SIZE": size, "LOCAL_RANK": 0})] * 2, range(2, 4), 4) == [0, 0]


def test_the_innermost_launcher_gives_the_local_rank():
    assert local_rank_in({"SLURM_LOCALID": "0", "LOCAL_RANK": "3"}) == 3
    assert local_rank_in({"SLURM_LOCALID": "0", "OMPI_COMM_WORLD_LOCAL_RANK": "2"}) == 2
    assert local_rank_in({"SLURM_LOCALID": "1", "LOCAL_RANK": "-1"}) == 1
    assert local_rank_in({}) is None
