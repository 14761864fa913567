"""Number a rank by its place in the job, also where each replica group counts its own ranks from 0."""

from __future__ import annotations

from typing import Collection, Iterator, Mapping, Sequence

_LOCAL_RANK = ("LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID")
PLACE_VARIABLES = (*_LOCAL_RANK, "WORLD_SIZE", "LOCAL_WORLD_SIZE", "REPLICA_GROUP_ID", "CUDA_VISIBLE_DEVICES")


def local_rank_in(variables: Mapping[str, str]) -> int | None:
    """As torchrun, mpirun or srun gives it. Each may run below the next, so the first counts."""
    return next((int(variables[name]) for name in _LOCAL_RANK if variables.get(name, "").isdecimal()), None)


def place_of_rank(
    rank: int, variables: Mapping[str, str], of_node: Sequence[int], job_size: int, taken: Collection[int]
) -> int:
    """`of_node` are this node's places, of which living processes hold those in `taken`."""
    size = variables.get("WORLD_SIZE", "")
    if not size.isdecimal() or int(size) >= job_size:
        return rank
    free = set(of_node).difference(taken)
    return next((place for place in _guesses(rank, int(size), variables, of_node) if place in free), rank)


def _guesses(rank: int, size: int, variables: Mapping[str, str], of_node: Sequence[int]) -> Iterator[int]:
    """Groups that share a node are in the order of their numbers, or of their GPUs, or else of their arrival."""
    local_rank, on_node = local_rank_in(variables) or 0, variables.get("LOCAL_WORLD_SIZE", "")
    stride = max(1, int(on_node) if on_node.isdecimal() else min(size, len(of_node)))
    if stride < len(of_node):
        group, gpu = variables.get("REPLICA_GROUP_ID", ""), variables.get("CUDA_VISIBLE_DEVICES", "").split(",")[0]
        if group.isdecimal():
            yield int(group) * size + rank
        if gpu.isdecimal():
            yield of_node[0] + int(gpu) + local_rank
    yield from of_node[local_rank::stride]
