"""Read a job's dumps, on several cores if there are enough of them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from faultbox.detect.state.dumps import Dump, read_dump
from faultbox.plumbing.errors import InputError
from faultbox.plumbing.forked import forked_map

DUMPS_FOR_A_PROCESS = 32


def read_dumps(paths: Sequence[Path], names: Sequence[str]) -> Iterator[Dump | InputError]:
    """Each dump in order, or why it cannot be used."""
    bytes(16 << 20)  # Once it has freed so large a block, glibc stops handing each dump's memory back to the kernel.
    seen: dict[tuple[int, ...], tuple[int, ...]] = {}  # Each dump arrives with its own copy of the job's rank lists.
    for dump in forked_map(_read, list(zip(paths, names, strict=True)), DUMPS_FOR_A_PROCESS):
        if isinstance(dump, Dump):
            dump.members.update({name: seen.setdefault(ranks, ranks) for name, ranks in dump.members.items()})
        yield dump


def _read(file: tuple[Path, str]) -> Dump | InputError:
    try:
        return read_dump(*file)
    except InputError as error:
        return error
