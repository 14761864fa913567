"""How far `pack` has got."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

Show = Callable[[str, float], None]  # Is told the step, and the share of it that is done.


class FilePass:
    """One step of the work, which reads each file once."""

    def __init__(self, name: str, files: Iterable[Path], show: Show) -> None:
        self._name, self._show = name, show
        self._sizes = {path: path.stat().st_size for path in files}
        self._total = sum(self._sizes.values()) or 1
        self._done = self._end_of_file = 0

    def __iter__(self) -> Iterator[Path]:
        for path, size in self._sizes.items():
            self._end_of_file += size
            self.advance(0)
            yield path
            self.advance(size)

    def advance(self, size: int) -> None:
        self._done = min(self._done + size, self._end_of_file)  # A compressed file holds more than its size.
        self._show(self._name, self._done / self._total)


class Counted(NamedTuple):
    """A file that advances a step as it is read."""

    file: IO[bytes]
    step: FilePass

    def read(self, size: int = -1) -> bytes:
        data = self.file.read(size)
        self.step.advance(len(data))
        return data
