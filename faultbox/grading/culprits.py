"""Whether findings blame the right ranks or nodes, whatever they call the failure."""

from collections.abc import Sequence

from msgspec.structs import replace

from faultbox.model.evidence import Node
from faultbox.model.expectation import AnyOf, Expectation
from faultbox.model.findings import Finding


def says_who(expected: Expectation) -> bool:
    return expected.ranks is not None or expected.nodes is not None


def is_named(expected: Expectation, causes: Sequence[Finding]) -> bool:
    """Either its ranks or its nodes will do, and several findings may each name a part of them."""
    ranks, nodes = ({rank for one in causes for rank in one.ranks}, {node for one in causes for node in one.nodes})
    asked = [(wanted, named) for wanted, named in ((expected.ranks, ranks), (expected.nodes, nodes)) if wanted]
    if not asked:
        return bool(causes)
    wanted, named = next((pair for pair in asked if pair[1]), asked[0])  # Ranks, where both sides have them.
    if isinstance(wanted, AnyOf):
        return not named.isdisjoint(wanted.any_of) or (wanted.or_none and bool(causes) and not named)
    return named.issuperset(wanted)


def blames_the_innocent(cause: Finding, expect: Sequence[Expectation]) -> bool:
    guilty_ranks = (any(_allows_rank(one, rank, cause) for one in expect) for rank in cause.ranks)
    guilty_nodes = (any(_is_among(node, one.nodes) for one in expect) for node in cause.nodes)
    return not (all(guilty_ranks) and all(guilty_nodes))


def with_its_nodes(finding: Finding, nodes: Sequence[Node]) -> Finding:
    """A detector that names a rank or a host has named its node, whose number it need not know."""
    node_of = {rank.rank: node for node in nodes for rank in node.ranks}
    named = [node_of[rank] for rank in finding.ranks if rank in node_of]
    for host in finding.hosts:
        on_host = [node for node in nodes if node.host == host]
        named += on_host if len(on_host) == 1 else []  # Under some runtimes, all nodes have one name.
    return replace(finding, nodes=finding.nodes or sorted({node.node for node in named if node.node is not None}))


def _allows_rank(expected: Expectation, rank: int, cause: Finding) -> bool:
    if expected.ranks is None and expected.nodes is not None:  # Any rank of a guilty node.
        return any(_is_among(one, expected.nodes) for one in cause.nodes)
    return _is_among(rank, expected.ranks)


def _is_among(number: int, wanted: list[int] | AnyOf | None) -> bool:
    return wanted is None or number in (wanted.any_of if isinstance(wanted, AnyOf) else wanted)
