import os
import shlex
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from faultbox.faults import Dice, Fault, Keys, NotFired, Setup, Stage
from faultbox.model.job import Index, ModuleName
from faultbox.plumbing.errors import Skip

_OF_ANOTHER_TORCH = "_ZN3c104impl8GPUTrace9haveStateE_v0"


class UndefinedSymbol(Fault, tag="undefined-symbol", kw_only=True, frozen=True):
    """A compiled module needs a C symbol that no library defines, as if it were built against another torch."""

    module: ModuleName
    symbol: Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*\Z")]
    node: Index | None = None

    finding = "missing-symbol"

    def arrange(self, setup: Setup) -> None:
        setup.workload_args.append(f"--import={self.module}")
        file = f"{self.module.rpartition('.')[2]}.so"
        for node in setup.chosen(self.node):
            node.files[file] = _library_that_needs(self.symbol)
            node.imports.append({"module": self.module, "file": file})

    def confirm(self, stage: Stage) -> str:
        for report in stage.reports("library-refused"):
            if report.details["module"] == self.module and self.symbol in report.details["reason"]:
                return f"the dynamic linker refuses {self.module} for want of {self.symbol}"
        raise NotFired(f"the job never imported {self.module}, or a loaded library has {self.symbol}")

    @classmethod
    def draw(cls, dice: Dice) -> Keys:
        return {"node": dice.node(), "module": dice.module(), "symbol": _OF_ANOTHER_TORCH}


@cache
def _library_that_needs(symbol: str) -> bytes:
    source = f'extern void needed(void) __asm__("{symbol}"); void (*entry)(void) = needed;'
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "module.so")
        command = [*shlex.split(os.environ.get("CC", "cc")), "-shared", "-fPIC", "-nostdlib", "-xc", "-", "-o"]
        try:
            subprocess.run([*command, library], input=source.encode(), capture_output=True, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise Skip(f"it needs a working C compiler; install gcc, or set CC ({error})") from None
        return library.read_bytes()
