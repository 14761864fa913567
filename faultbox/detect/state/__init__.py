"""Detectors that read the state of a job: dumps, RAS reports, stacks, exit codes and node inventories."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from faultbox.detect.outline import Outline
from faultbox.detect.ras.report import RasReport
from faultbox.detect.state.analyse import judge_launch
from faultbox.detect.state.assemble import Assembler, OtherJobsRecords
from faultbox.detect.state.dumps import is_dump
from faultbox.detect.state.pods import judge_pods, unexplained_exits
from faultbox.model.evidence import Node
from faultbox.model.findings import Finding

__all__ = ["OtherJobsRecords", "examine", "is_dump", "judge_pods", "unexplained_exits"]


def examine(
    nodes: Mapping[Path, Node],
    dumps: Sequence[Path],
    label: Callable[[Path], str],
    ras: Mapping[Path, RasReport] | None = None,
    log: Outline | None = None,
    outside: Outline | None = None,
) -> tuple[list[Finding], list[str]]:
    """Candidate findings, and a message for each file that could not be used. Raises OtherJobsRecords.

    `nodes` holds each node's record by the path of its file, and `label` gives the name to cite for a path.
    `log` is the outline of all logs, and `outside` that of those in no node's folder.
    """
    assembler = Assembler(label)
    launches = assembler.launches(nodes, dumps, ras, log, outside)
    return [one for attempts in launches for one in judge_launch(attempts)], assembler.problems
