"""A benchmark's result, and the Markdown table that docs/performance.md holds."""

from collections.abc import Iterable
from typing import NamedTuple


class Row(NamedTuple):
    work: str
    measured: str
    baseline: str
    target: str = ""
    met: bool | None = None  # None if the noise is too large to tell.


def all_under(limit: float, samples: Iterable[float]) -> bool | None:
    answers = {sample < limit for sample in samples}
    return answers.pop() if len(answers) == 1 else None


def print_table(rows: Iterable[Row]) -> None:
    print("| Work | Measured | Baseline | Target | Met |\n|---|---|---|---|---|")
    for row in rows:
        met = {True: "yes", False: "no", None: "cannot tell"}[row.met] if row.target else ""
        print(f"| {row.work} | {row.measured} | {row.baseline} | {row.target} | {met} |", flush=True)
