"""Each replica group has process groups of its own, with the same names and numbers as those of the next."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from faultbox.detect.job.calls import Call, Group
from faultbox.detect.state.dump_files import DumpFile
from faultbox.model.evidence import Node
from faultbox.plumbing.grouping import grouped


def told_apart(dumps: Sequence[DumpFile], nodes: dict[Path, Node]) -> Sequence[DumpFile]:
    """The dumps, with a name for each process group that no other has, and its members by their places in the job."""
    first_of = {life.rank: life.replica_group for node in nodes.values() for life in node.ranks}
    if not any(first_of.values()):
        return dumps
    replicas = grouped((first, rank) for rank, first in sorted(first_of.items()))
    return [_renamed(one, replicas[first_of[one.rank]]) if one.rank in first_of else one for one in dumps]


def _renamed(dump: DumpFile, replica: list[int]) -> DumpFile:
    first = replica[0]
    shared = {name: ranks for name, ranks in dump.members.items() if max(ranks, default=0) >= len(replica)}
    suffix = f" in rank {first}'s replica group"

    def renamed(call: Call) -> Call:
        if call.group.name in shared:  # It joins the replica groups.
            return call
        group = Group(call.group.backend, call.group.name + suffix, "")
        return structs.replace(call, signature=structs.replace(call.signature, group=group))

    own = {name: ranks for name, ranks in dump.members.items() if name not in shared}
    members = {name + suffix: tuple(first + rank for rank in ranks) for name, ranks in own.items()}
    members |= {call.group.name + suffix: tuple(replica) for call in dump.calls if call.group.is_world}
    return dump._replace(calls=list(map(renamed, dump.calls)), members=shared | members)
