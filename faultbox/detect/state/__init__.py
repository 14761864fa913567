"""Detectors that read the state of a job: dumps, RAS reports, stacks, exit codes and node inventories."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from faultbox.detect.state.analyse import judge_launch
from faultbox.detect.state.assemble import Assembler
from faultbox.detect.state.dumps import is_dump
from faultbox.detect.state.pods import judge_pods, unexplained_exits
from faultbox.model.evidence import Node
from faultbox.model.findings import Finding

__all__ = ["examine", "is_dump", "judge_pods", "unexplained_exits"]


def examine(
    nodes: Mapping[Path, Node], dumps: Sequence[Path], label: Callable[[Path], str], ras: Sequence[Path] = ()
) -> tuple[list[Finding], list[str]]:
    """Candidate findings, and a message for each file that could not be used.

    `nodes` holds each node's record by the path of its file, and `label` gives the name to cite for a path.
    """
    assembler = Assembler(label)
    findings = [one for attempts in assembler.launches(nodes, dumps, ras) for one in judge_launch(attempts)]
    return findings, assembler.problems
