"""The Python environment for a `job.requirements`: those packages, in front of the ones that are installed already."""

import contextlib
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from faultbox.gpu.interpreter import Interpreter
from faultbox.node import torch_releases
from faultbox.node.borrow import copy_scripts
from faultbox.plumbing import cache, installing
from faultbox.plumbing.errors import HarnessError, Interrupted
from faultbox.runtimes import Settings, host

_READY = "ready"  # An environment cannot be moved, so it is made in its place and marked at the end.
_QUOTED_LINES = 4
_NESTED_FILE = re.compile(r"\s*(?:-r|-c|--requirement|--constraint)[\s=]*[\"']?(.+?)[\"']?(?:\s+#.*)?\s*")
_PINNED_TORCH = re.compile(r"\s*torch\s*==\s*([\d.]+)[\w+*]*\s*")


class Environment:
    """Relative paths among the requirements start from `folder`."""

    def __init__(self, requirements: Sequence[str], folder: Path, settings: Settings) -> None:
        self._requirements, self._folder, self._settings = requirements, folder, settings
        self._base = host.describe(host.find_python(settings.python))
        self._lent = [record for site in self._base.site_packages for record in Path(site).glob("*.dist-info")]
        facts = [self._base.executable, *sorted(record.name for record in self._lent), *requirements]
        self._home = cache.folder_for("environments", "env", [], [*facts, *self._local_files(requirements, folder)])
        self.python = str(self._home / "bin" / "python")

    @property
    def is_made(self) -> bool:
        return (self._home / _READY).exists()

    def make(self) -> None:
        """Raises HarnessError, with the installer's reason."""
        if obstacle := missing_wheel(self._requirements, self._base):
            raise HarnessError(f"job.requirements cannot be installed: {obstacle}")
        cache.require_executable()
        with cache.locked(self._home):
            if self.is_made:
                return
            self._settings.notify(f"Installing {', '.join(self._requirements)}. That is done once.")
            shutil.rmtree(self._home, ignore_errors=True)
            try:
                self._install()
            except BaseException:
                shutil.rmtree(self._home, ignore_errors=True)
                raise

    def _install(self) -> None:
        """With the installer that made the user's own environment, since that one knows their index."""
        with_uv = installing.is_uvs(self._base.executable)
        has_installer = with_uv or any(record.name.startswith("pip-") for record in self._lent)
        # Debian's Python can put pip into an environment only with a further package.
        self._run(self._base.executable, "-m", "venv", *(["--without-pip"] * has_installer), str(self._home))
        (site,) = self._home.glob("lib/python*/site-packages")
        lines = (f"import site; site.addsitedir({one!r})\n" for one in self._base.site_packages)
        (site / "lent.pth").write_text("".join(lines))
        if with_uv:
            with _shown_to_uv(self._lent, site):
                self._run("uv", "pip", "install", "--python", self.python, "--compile-bytecode", *self._arguments())
        else:
            self._run(
                self.python, "-m", "pip", "install", "--no-input", "--disable-pip-version-check", *self._arguments()
            )
        # Or `torchrun` would start the other Python.
        copy_scripts(str(Path(self._base.executable).parent), self.python)
        (self._home / _READY).touch()

    def _arguments(self) -> list[str]:
        """Options go on the command line: in a file, their paths would start from that file's folder."""
        options = [line for line in self._requirements if line.lstrip().startswith("-")]
        listing = self._home / "packages.txt"
        listing.write_text("\n".join(line for line in self._requirements if line not in options), encoding="utf-8")
        try:
            return [*(word for line in options for word in shlex.split(line)), "-r", str(listing)]
        except ValueError as error:
            raise HarnessError(f"job.requirements has an option that cannot be read: {error}") from None

    def _run(self, *command: str) -> None:
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, cwd=self._folder, text=True, errors="replace", **output) as process:  # type: ignore[call-overload]
            printed = None
            while printed is None:
                try:
                    printed = process.communicate(timeout=0.2)[0]
                except subprocess.TimeoutExpired:
                    if self._settings.stop.is_set():
                        process.kill()
        if self._settings.stop.is_set():
            raise Interrupted
        if process.returncode:
            raise HarnessError(f"job.requirements could not be installed: {_reason(printed)}")

    def _local_files(self, lines: Iterable[str], folder: Path, within: tuple[Path, ...] = ()) -> Iterator[str]:
        """A wheel, a folder or a list of requirements may change while its name does not."""
        for line in lines:
            with contextlib.suppress(OSError):  # It may be a URL.
                if nested := _NESTED_FILE.fullmatch(line):
                    listing = (folder / nested[1]).resolve()
                    yield (text := listing.read_text(encoding="utf-8", errors="replace"))
                    if listing not in within:
                        yield from self._local_files(text.splitlines(), listing.parent, (*within, listing))
                elif "/" in line:
                    path = self._folder / line.removeprefix("-e ").strip()
                    for file in sorted(path.rglob("*.py")) if path.is_dir() else [path]:
                        if "build" not in file.relative_to(path).parts:  # The installer's own doing.
                            yield f"{file} {file.stat().st_mtime_ns}"
            if line.startswith((".", "-")):
                yield str(self._folder)


def missing_wheel(requirements: Iterable[str], interpreter: Interpreter) -> str | None:
    """torch comes only as wheels, and an installer would say only that there is no such release."""
    for pinned in filter(None, map(_PINNED_TORCH.fullmatch, requirements)):
        pythons, minor = torch_releases.pythons_with_wheels(pinned[1]), int(interpreter.python.split(".")[1])
        if pythons and minor not in pythons:
            usable = [f"3.{one}" for one in pythons if one >= 8]
            remedy = f"give Python {' or '.join(usable)} to --python" if usable else "jobs need Python 3.8 or later"
            return f"torch {pinned[1]} has no wheel for Python 3.{minor}; {remedy}"
    return None


@contextlib.contextmanager
def _shown_to_uv(lent: Sequence[Path], site: Path) -> Iterator[None]:
    """uv looks only into the environment itself, and would install torch again. For a while, records stand there."""
    records = {record.name.partition("-")[0].lower(): record for record in reversed(lent)}  # The first one counts.
    for record in records.values():
        if (record / "METADATA").is_file():
            (site / record.name).mkdir()
            for name in ("METADATA", "WHEEL"):
                with contextlib.suppress(FileNotFoundError):
                    shutil.copy(record / name, site / record.name)
            own_files = (f"{record.name}/{name},,\n" for name in ("METADATA", "WHEEL", "RECORD", "LENT"))
            (site / record.name / "RECORD").write_text("".join(own_files))  # And none of the lender's.
            (site / record.name / "LENT").touch()
    yield
    for mark in list(site.glob("*.dist-info/LENT")):
        shutil.rmtree(mark.parent)


def _reason(printed: str) -> str:
    lines = [line.strip()[:300] for line in printed.splitlines() if line.strip()]
    errors = [line for line in lines if line.startswith("ERROR") or "Error: " in line]
    return "; ".join((errors or lines)[-_QUOTED_LINES:])
