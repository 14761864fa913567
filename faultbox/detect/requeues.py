"""Tell apart the launches of a job that was started again, as by a requeue, with its evidence going to one folder."""

import dataclasses
from functools import partial
from itertools import takewhile
from pathlib import Path

from faultbox.detect.inputs import Inputs
from faultbox.model.evidence import Node


def by_requeue(inputs: Inputs) -> list[Inputs]:
    """Oldest first. A file that lies in no node's folder goes with the latest."""
    later: list[Inputs] = []
    while earlier := {path.parent for path in _before_the_latest(inputs.nodes)}:
        later.insert(0, _only_in({file.parent for file in inputs.files} - earlier, inputs))
        inputs = _only_in(earlier, inputs)
    return [inputs, *later]


def _before_the_latest(nodes: dict[Path, Node]) -> list[Path]:
    """A launch begins where a node takes the place of one that has ended. A requeued job may get other hosts."""
    newest_first = sorted(nodes.values(), key=lambda node: -(node.started_at or 0))
    successors = {}
    for path, node in nodes.items():
        later = takewhile(partial(_ended_before, node), newest_first)
        if successor := next((other for other in later if _same_place(node, other)), None):
            successors[path] = successor
    if not successors:
        return []
    newcomer = max(successors.values(), key=lambda node: node.started_at or 0)
    replaced = [nodes[path] for path, successor in successors.items() if successor is newcomer]
    # One that was still there when the newcomer came, as in an elastic job, is of the latest. So is one that is new.
    ended = (path for path, node in nodes.items() if _ended_before(node, newcomer))
    return [*successors, *(path for path in ended if not all(_ended_before(old, nodes[path]) for old in replaced))]


def _ended_before(one: Node, other: Node) -> bool:
    """A record with no times is older than any that has them."""
    return other.started_at is not None and max(one.collected_at or 0, one.started_at or 0) < other.started_at


def _same_place(one: Node, other: Node) -> bool:
    if one.ranks and other.ranks:
        return not {life.rank for life in one.ranks}.isdisjoint(life.rank for life in other.ranks)
    if one.node is not None and other.node is not None:
        return one.node == other.node
    return one.host == other.host


def _only_in(folders: set[Path], inputs: Inputs) -> Inputs:
    roots = sorted(folders & {path.parent for path in inputs.nodes})
    part = dataclasses.replace(inputs, roots=roots, problems=list(inputs.problems))
    part.keep(lambda path: path.parent in folders)
    return part
