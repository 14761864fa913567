"""Slurm's way of writing many host names: `node[0-2,7],login`."""

from __future__ import annotations

import itertools
import re
from typing import Iterable

_MOST_HOSTS = 65536
_RANGES = r"\[(\d+(?:-\d+)?(?:,\d+(?:-\d+)?)*)\]"


def expand(hostlist: str) -> list[str]:
    """Raises ValueError."""
    if re.search(r"[\[\]]", re.sub(_RANGES, "", hostlist)):
        raise ValueError(f"Invalid hostlist: {hostlist}")
    hosts: list[str] = []
    for entry in re.findall(r"(?:\[[^\]]*\]|[^,\s])+", hostlist):
        parts = [_numbers(part) if index % 2 else [part] for index, part in enumerate(re.split(_RANGES, entry))]
        hosts += map("".join, itertools.islice(itertools.product(*parts), _MOST_HOSTS + 1))
        if len(hosts) > _MOST_HOSTS:
            raise ValueError(f"Too many hosts in {hostlist}")
    return hosts


def _numbers(ranges: str) -> list[str]:
    numbers: list[str] = []
    for first, _, last in (one.partition("-") for one in ranges.split(",")):
        if not 0 <= int(last or first) - int(first) < _MOST_HOSTS:
            raise ValueError(f"Invalid range: {first}-{last}")
        numbers += (str(number).zfill(len(first)) for number in range(int(first), int(last or first) + 1))
    return numbers


def compress(hosts: Iterable[str]) -> str:
    """Their order is kept."""
    entries = []
    for prefix, group in itertools.groupby(hosts, lambda host: host.rstrip("0123456789")):
        names = list(group)
        if len(names) == 1 or prefix in names:
            entries += names
        else:
            entries.append(f"{prefix}[{as_ranges(name[len(prefix) :] for name in names)}]")
    return ",".join(entries)


def as_ranges(numbers: Iterable[str]) -> str:
    """`0-2,7`."""
    runs: list[list[str]] = []
    for number in numbers:
        if runs and number == str(int(runs[-1][-1]) + 1).zfill(len(runs[-1][0])):
            runs[-1][1:] = [number]
        else:
            runs.append([number])
    return ",".join(map("-".join, runs))
