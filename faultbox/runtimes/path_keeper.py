"""Build the library that keeps the hooks on a job's PYTHONPATH."""

from pathlib import Path

from faultbox.gpu.building import C, build_once, run_compiler
from faultbox.node.preloading import PATH_KEEPER
from faultbox.plumbing.errors import HarnessError, Skip

_SOURCE = Path(__file__).with_suffix(".c")
_FLAGS = ("-shared", "-fPIC", "-nostdlib", "-fno-stack-protector", "-U_FORTIFY_SOURCE")


def path_keeper() -> Path | None:
    """None where it cannot be built. Most jobs do not need it, and one that then loses the hooks is told so."""

    def fill(folder: Path) -> None:
        run_compiler([*C.compiler(), *_FLAGS, str(_SOURCE), "-o", PATH_KEEPER], folder, PATH_KEEPER)

    try:
        return build_once(f"hooks/path-keeper/{PATH_KEEPER}", [_SOURCE], _FLAGS, fill)
    except (Skip, HarnessError):
        return None
