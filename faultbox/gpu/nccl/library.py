"""The built NCCL in the user's cache: find it, build it, or say how to get it.

One build serves every torch of a CUDA version, but only those under which it has passed its check of values.
"""

import os
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import msgspec

from faultbox.gpu import standin
from faultbox.gpu.building import BuildProgress, run_step
from faultbox.gpu.interpreter import Interpreter
from faultbox.gpu.nccl import apt, compiler, source
from faultbox.gpu.nccl.variables import VARIABLES
from faultbox.gpu.toolkit import Toolkit, toolkit_for
from faultbox.node.simulation import STOP_PREFIX
from faultbox.plumbing import cache
from faultbox.plumbing.errors import InputError, Skip

_ORIGIN = "origin.json"
_CHECK = Path(__file__).with_name("check_values.py")


@dataclass(frozen=True)
class Nccl:
    version: str
    library: Path


class _Origin(msgspec.Struct):
    version: str
    archive_sha256: str
    address: str | None = None  # If the user gave one, which then need not be fetched again.


def find(interpreter: Interpreter) -> Nccl | None:
    """The build that has passed its check under this torch."""
    folder = _folder_for(interpreter)
    origin = _origin_of(folder)
    is_checked = _checked(folder, interpreter).exists()
    return Nccl(origin.version, folder / compiler.LIBRARY) if origin and is_checked else None


def remedy(interpreter: Interpreter) -> str:
    """What to do where `find` finds nothing. It is never only the command that has just failed."""
    command = _build_command(interpreter)
    try:
        toolkit_for(interpreter)
        cache.require_executable()
        if _origin_of(_folder_for(interpreter)) is None:
            compiler.require_tools()
    except Skip as obstacle:
        return f"{obstacle}; then run `{command}`"
    if (failure := _failure_note(interpreter)).is_file():
        return f"the last build failed: {failure.read_text(encoding='utf-8')}"
    if apt.is_debians() or os.environ.get(source.VARIABLE):
        return f"run `{command}`"
    return f"run `{command}`, which downloads {source.SNAPSHOT}; with no network, give a copy of that to --from"


def build(interpreter: Interpreter, choice: str | None, progress: BuildProgress) -> Nccl:
    """From the chosen file or address, or else from Debian. Raises InputError or Skip, and keeps no bad library."""
    folder = _folder_for(interpreter)
    if choice is None and (found := find(interpreter)):
        return found
    toolkit = toolkit_for(interpreter)
    if _origin_of(folder) is None:
        compiler.require_tools()
    stand_in = standin.build(toolkit) / standin.LIBRARY
    with cache.locked(folder, on_wait=lambda: progress("Waiting for another build")), cache.workshop(folder) as work:
        try:
            origin = _NcclBuilder(interpreter, toolkit, stand_in, work, progress).provide(folder, choice)
        except InputError as error:
            advice = source.by_hand(_build_command(interpreter))
            failure = f"{error}; {advice}" if choice is None and isinstance(error, source.Unavailable) else str(error)
            if choice is None:
                _failure_note(interpreter).write_text(failure, encoding="utf-8")
            raise InputError(failure) from None
        _failure_note(interpreter).unlink(missing_ok=True)
    return Nccl(origin.version, folder / compiler.LIBRARY)


@dataclass(frozen=True)
class _NcclBuilder:
    interpreter: Interpreter
    toolkit: Toolkit
    stand_in: Path
    work: Path
    progress: BuildProgress

    def provide(self, folder: Path, choice: str | None) -> _Origin:
        origin = _origin_of(folder)
        if choice is not None and (origin is None or origin.address != choice):
            archive = source.chosen_archive(choice, self.work)
            if origin is None or origin.archive_sha256 != source.sha256(archive):
                return self._compile(archive, choice, folder)
        if origin is None:
            return self._compile_debians(folder)
        if not _checked(folder, self.interpreter).exists():
            self._check_values(folder, origin.version)
        return origin

    def _compile_debians(self, folder: Path) -> _Origin:
        archive = source.debians_archive(self.work, self.progress)
        try:
            return self._compile(archive, archive.name, folder)
        except InputError as error:
            if source.sha256(archive) == source.KNOWN_SHA256:
                raise
            raise source.Unavailable(f"only {archive.name} could be had, and {error}") from None

    def _compile(self, archive: Path, name: str, folder: Path) -> _Origin:
        compiler.require_tools()
        sha256, unpacked = source.sha256(archive), self.work / "source"
        origin = _Origin(source.unpack(archive, name, unpacked), sha256, name if source.is_address(name) else None)
        library = compiler.compile_library(unpacked, self.toolkit, str(self.interpreter.cuda), self.progress)
        with cache.filling(folder) as fresh:
            library.rename(fresh / compiler.LIBRARY)
            self._check_values(fresh, origin.version)
            for notice in unpacked.glob("LICENSE*"):
                shutil.copy(notice, fresh)
            (fresh / _ORIGIN).write_bytes(msgspec.json.encode(origin))
        return origin

    def _check_values(self, folder: Path, version: str) -> None:
        self.progress("Checking its values")
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(("NCCL_", "CUDA_VISIBLE"))
        }
        variables = standin.preload_variables(folder / compiler.LIBRARY, self.stand_in)
        variables |= standin.node_variables(2, str(self.work)) | VARIABLES
        step = run_step([self.interpreter.executable, _CHECK], self.work, inherited | variables)
        if not step.succeeded:
            reason = step.complaint(STOP_PREFIX, "check failed:", "Error:")
            raise InputError(f"version {version} compiled, but failed its check of values ({reason})")
        _checked(folder, self.interpreter).touch()


def _folder_for(interpreter: Interpreter) -> Path:
    return cache.folder_for("nccl", f"cuda{interpreter.cuda}", compiler.SOURCES, [])


def _origin_of(folder: Path) -> _Origin | None:
    try:
        origin = msgspec.json.decode((folder / _ORIGIN).read_bytes(), type=_Origin)
    except (OSError, msgspec.DecodeError):
        return None
    return origin if (folder / compiler.LIBRARY).is_file() else None


def _checked(folder: Path, interpreter: Interpreter) -> Path:
    return folder / f"checked-under-torch-{interpreter.torch}"


def _failure_note(interpreter: Interpreter) -> Path:
    folder = _folder_for(interpreter)
    return folder.with_name(f"{folder.name}-torch{interpreter.torch}.failed")


def _build_command(interpreter: Interpreter) -> str:
    is_own = Path(interpreter.executable).parent == Path(sys.executable).parent
    return "faultbox build --nccl" + ("" if is_own else f" --python {shlex.quote(interpreter.executable)}")
