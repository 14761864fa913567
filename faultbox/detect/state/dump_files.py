"""Read a job's dumps, on several cores if there are enough of them, and tell whose each is."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from faultbox.detect.inputs import Inputs
from faultbox.detect.job.calls import Call
from faultbox.detect.state.dumps import MAX_RANKS, Dump, read_dump
from faultbox.plumbing.errors import InputError
from faultbox.plumbing.forked import forked_map

DUMPS_FOR_A_PROCESS = 32

_ATTEMPT = re.compile(r"attempt[_-]?(\d+)")


class DumpFile(NamedTuple):
    path: Path
    rank: int
    attempt: int
    calls: list[Call]
    members: dict[str, tuple[int, ...]]
    is_readable: bool = True

    @property
    def backend(self) -> str:
        return self.calls[0].group.backend if self.calls else ""

    @property
    def world_size(self) -> int:
        """0 if it does not say."""
        return len(self.members.get("0", ()))

    @property
    def span(self) -> tuple[float, float] | None:
        is_timed = self.calls and self.calls[0].issued_at > 0
        return (self.calls[0].issued_at, self.calls[-1].issued_at) if is_timed else None


def read_dump_files(inputs: Inputs, owners: Mapping[Path, tuple[int, int]]) -> tuple[list[DumpFile], list[str]]:
    """With a problem for each that cannot be used. `owners` has the rank and attempt that nodes' records give."""

    def read(path: Path) -> Dump | InputError:
        try:
            return read_dump(path, inputs.label(path))
        except InputError as error:
            return error

    bytes(16 << 20)  # Once it has freed so large a block, glibc stops handing each dump's memory back to the kernel.
    seen: dict[tuple[int, ...], tuple[int, ...]] = {}  # Each dump arrives with its own copy of the job's rank lists.
    paths, files, problems = sorted(inputs.dumps), [], []
    for path, dump in zip(paths, forked_map(read, paths, DUMPS_FOR_A_PROCESS), strict=True):
        owner = owners.get(path) or _owner_by_name(path)
        if isinstance(dump, InputError):
            problems.append(str(dump))
            files += [DumpFile(path, *owner, [], {}, is_readable=False)] if owner else []
        elif owner:
            members = {name: seen.setdefault(ranks, ranks) for name, ranks in dump.members.items()}
            files.append(DumpFile(path, *owner, dump.calls, members))
        else:
            problems.append(f"{inputs.label(path)}: a dump does not hold its rank, so its name must end with it")
    return files, problems


def _owner_by_name(path: Path) -> tuple[int, int] | None:
    attempt, name = _ATTEMPT.search(path.name), _ATTEMPT.sub("", path.name)
    numbers = re.findall(r"rank[_-]?(\d+)", name) or re.findall(r"\d+", name)
    numbers = numbers or re.findall(r"^(?:rank[_-]?)?(\d+)$", path.parent.name)
    return (int(numbers[-1]), int(attempt[1]) if attempt else 0) if numbers and int(numbers[-1]) < MAX_RANKS else None
