"""How many nodes and ranks the report's job had, and a job of the same shape that fits one machine."""

import math
from dataclasses import dataclass

from faultbox.reproduce.clues import Clue, Clues
from faultbox.reproduce.report_text import Source

MAX_RANKS = 8
USUAL_NODE = 8  # GPUs.


@dataclass(frozen=True)
class Layout:
    nodes: int
    ranks_per_node: int

    def __str__(self) -> str:
        nodes = "1 node" if self.nodes == 1 else f"{self.nodes:,} nodes"
        return f"{nodes} of {self.ranks_per_node:,} rank{'s' * (self.ranks_per_node > 1)}"

    @property
    def size(self) -> int:
        return self.nodes * self.ranks_per_node

    def fitted(self, nodes: int = 1, ranks_per_node: int = 1, ranks: int = 1, stages: int = 1) -> "Layout":
        """This layout within MAX_RANKS, with the least that a fault needs, in whole pipelines of `stages`."""
        nodes = max(self.nodes, nodes)
        least = max(ranks_per_node, math.ceil(ranks / nodes), math.ceil(self.size / nodes))
        width = next(count for count in range(least, least + stages) if nodes * count % stages == 0)
        if nodes * width <= MAX_RANKS:
            return Layout(nodes, width)
        nodes = min(nodes, 2)
        return Layout(nodes, min(max(width, math.ceil(ranks / nodes)), MAX_RANKS // nodes))

    def counterpart(self, rank: int, original: "Layout") -> int:
        """The rank here that stands for one of the original's: the same if nothing was cut, else as near as fits."""
        if original.size <= self.size:
            return min(rank, self.size - 1)
        node, local_rank = divmod(rank, original.ranks_per_node)
        return min(node, self.nodes - 1) * self.ranks_per_node + min(local_rank, self.ranks_per_node - 1)


@dataclass(frozen=True)
class Estimate:
    """The report's layout, and where each of its two numbers comes from."""

    layout: Layout
    nodes_note: str
    ranks_note: str
    stated: bool  # Otherwise the layout is only the smallest that agrees with the report.


def estimate(source: Source, clues: Clues) -> Estimate:
    pairs = [(int(m[1]), int(m[2])) for m, _ in source.find(r"rank ?: (\d{1,7}) \(local_rank: (\d{1,3})\)")]
    local_ranks = [int(clue.value) for clue in clues.all(r"local[-_]rank[:=] ?(\d{1,2})\b")]
    local_ranks += [int(clue.value) for clue in clues.all(r":\d{1,9} \[(\d{1,2})\] (?:\S{1,80} ){0,2}NCCL ")]
    current = [finding for finding in source.diagnosis.findings if finding.role != "warning"]  # Of the last launch.
    ranks = [rank for finding in current for rank in (*finding.ranks, *finding.waiting_ranks)]
    ranks += [int(match[1]) for match, _ in source.find(r"\[[Rr]ank ?(\d{1,7})\]", raw=True)]
    ranks += [int(clue.value) - 1 for clue in clues.all(r" nranks (\d{1,7}) ")]
    ranks += [rank for rank, _ in pairs]
    widest = max(local_ranks, default=0) + 1
    size = max(clues.world_size.value if clues.world_size else 0, max(ranks, default=0) + 1)
    nodes = clues.nodes.value if clues.nodes else max(1, _hosts(source))

    if clues.ranks_per_node:
        ranks_per_node = clues.ranks_per_node.value
    elif first_ranks := math.gcd(*(rank - local_rank for rank, local_rank in pairs)):
        # A node's first rank is a multiple of the ranks on each node.
        fitting = [count for count in range(widest, USUAL_NODE + 1) if first_ranks % count == 0]
        ranks_per_node = max(fitting, default=max(widest, USUAL_NODE))
    else:
        share = math.ceil(size / nodes)
        ranks_per_node = max(widest, share if clues.nodes else min(share, USUAL_NODE))
        if nodes * ranks_per_node == 1 and not clues.world_size:
            ranks_per_node = 2
    layout = Layout(max(nodes, math.ceil(size / ranks_per_node)), ranks_per_node)

    if clues.world_size and clues.world_size.value == layout.size:
        otherwise = f"assumed, to make the {layout.size:,} ranks {read_at(clues.world_size)}"
    elif ranks or local_ranks:
        otherwise = "assumed, from the ranks that the report shows"
    else:
        otherwise = "assumed"
    nodes_stated = clues.nodes is not None and clues.nodes.value == layout.nodes
    return Estimate(
        layout,
        read_at(clues.nodes) if clues.nodes and nodes_stated else otherwise,
        read_at(clues.ranks_per_node) if clues.ranks_per_node else otherwise,
        stated=bool(clues.world_size or clues.ranks_per_node),
    )


def read_at(clue: Clue[int] | Clue[str]) -> str:
    return f"read at line {clue.line}" if clue.line else "read"


def _hosts(source: Source) -> int:
    in_nccl_lines = source.find(r"(?<![\w.-])([\w.-]{1,64}):\d{1,9}:\d{1,9} \[\d{1,2}\] ")
    in_summaries = source.find(r"\bhost : ([\w-]{1,64})")
    return max(len({match[1] for match, _ in found}) for found in (in_nccl_lines, in_summaries))
