"""A bundle's logs as the one file that `srun --label` would have written."""

import math
import re
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

from faultbox.bundle.line_order import Turn
from faultbox.bundle.store import Bundle
from faultbox.model.evidence import LAUNCHER_LOG
from faultbox.plumbing.compressed import open_plain

ORDER_UNKNOWN = (
    "this bundle does not record the order of its lines, so the merged log has each process's lines together,"
    " starting with the rank that ended first"
)

_RANK_LOG = re.compile(r"rank(\d+)(?:\.attempt\d+)?\.log")
_NODE_FOLDER = re.compile(r"node(\d+)")


def write_merged_log(bundle: Bundle, logs: Sequence[Path], ranks_per_node: int, to: Path) -> bool:
    """Returns whether the order is the one in which the lines were printed."""
    by_name = {log.relative_to(bundle.evidence).as_posix(): log for log in logs}
    recorded = [turn for turn in bundle.read_line_order() if turn.log in by_name]
    # Joining the others by rank would point a detector at rank 0.
    ended = {f"node{node.node}/{rank.log}": rank.ended_at for node in bundle.read_nodes() for rank in node.ranks}
    others = sorted(by_name, key=lambda name: (ended.get(name) or math.inf, name.endswith(LAUNCHER_LOG), name))
    listed = {turn.log for turn in recorded}
    turns = [*recorded, *(Turn(name, 0) for name in others if name not in listed)]
    last_turn = {turn.log: index for index, turn in enumerate(turns)}
    tasks = {name: _task(log, ranks_per_node) for name, log in by_name.items()}
    width = len(str(max((task or 0 for task in tasks.values()), default=0)))
    with ExitStack() as files, to.open("wb") as merged:
        streams = {}
        for index, (name, count) in enumerate(turns):
            if name not in streams:
                streams[name] = files.enter_context(open_plain(by_name[name]))
            label = b"" if tasks[name] is None else f"{tasks[name]:{width}}: ".encode()
            is_last = index == last_turn[name]
            for line in islice(streams[name], None if is_last else max(0, count)):
                merged.write(label + line.removesuffix(b"\n") + b"\n")
            if is_last:
                streams[name].close()
    return bool(recorded) or sum(log.stat().st_size > 0 for log in logs) < 2


def _task(log: Path, ranks_per_node: int) -> int | None:
    """A launcher counts as the first rank of its node. A log that no run wrote keeps whatever labels it has."""
    if rank := _RANK_LOG.fullmatch(log.name):
        return int(rank[1])
    node = _NODE_FOLDER.fullmatch(log.parent.name)
    return int(node[1]) * ranks_per_node if node and log.name == LAUNCHER_LOG else None
