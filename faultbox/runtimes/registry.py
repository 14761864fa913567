"""The runtimes by name. Each is a folder here with an `ENTRY`, or an entry point of another package."""

import contextlib
import importlib
import pkgutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from faultbox.gpu.pool import NoUsableGpus
from faultbox.model.needs import Need
from faultbox.plumbing.errors import HarnessError, InputError, did_you_mean
from faultbox.runtimes.contract import Runtime, Settings

AUTO = "auto"
GROUP = "faultbox.runtimes"


@dataclass(frozen=True)
class RuntimeOption:
    """An option of `faultbox run`. Its value, if it is given, is in `Settings.options` under its flag."""

    flag: str
    metavar: str
    help: str
    least: int | None = None  # With this, it is a whole number.
    repeats: bool = False


@dataclass(frozen=True)
class RuntimeEntry:
    name: str
    summary: str  # What `doctor` says where it works.
    implementation: str  # As `module:Class`. Docker's SDK alone takes longer to load than a warm job takes to start.
    options: Sequence[RuntimeOption] = ()
    preference: int | None = None  # `auto` takes the lowest that works here, and never one that has none.

    def load(self) -> type[Runtime]:
        runtime: type[Runtime] = pkgutil.resolve_name(self.implementation)
        return runtime

    def open(self, settings: Settings) -> Runtime:
        create: Callable[[Settings], Runtime] = self.load()
        runtime = create(settings)
        runtime.name = self.name
        return runtime


@cache
def runtime_entries() -> dict[str, RuntimeEntry]:
    from importlib.metadata import entry_points  # Slow to import, and `--help` has no need of it.

    folders = (one.name for one in pkgutil.iter_modules([str(Path(__file__).parent)]) if one.ispkg)
    packages = (importlib.import_module(f"{__package__}.{folder}") for folder in folders)
    entries = [package.ENTRY for package in packages if hasattr(package, "ENTRY")]
    for plugin in entry_points(group=GROUP):
        try:
            entries.append(plugin.load())
        except Exception as error:
            raise InputError(f"the runtime plugin {plugin.value} does not load: {error!r}") from None
        if not isinstance(entries[-1], RuntimeEntry):
            raise InputError(f"the runtime plugin {plugin.value} is not a RuntimeEntry")
    return {entry.name: entry for entry in entries}


def preferred_entries() -> list[RuntimeEntry]:
    entries = (entry for entry in runtime_entries().values() if entry.preference is not None)
    return sorted(entries, key=lambda entry: entry.preference or 0)


def open_runtime(name: str, settings: Settings) -> Runtime:
    if sys.platform != "linux":
        raise InputError("running jobs needs Linux; diagnose, replay and rules work everywhere")
    entries = runtime_entries()
    if name != AUTO and name not in entries:
        raise InputError(f"unknown runtime {name!r}; {did_you_mean(name, [AUTO, *entries])}")
    for entry in entries.values():
        for option in entry.options:
            if option.flag in settings.options and entry.name != name:
                raise InputError(f"{option.flag} goes with --runtime {entry.name}")
    return _best(settings) if name == AUTO else entries[name].open(settings)


@cache
def way_to_meet(need: Need, python: str | None) -> str:
    """For a skip's message: a runtime that offers this and works here, or else what keeps the first from working."""
    if need is Need.POD:
        return "use --runtime kubernetes"
    refusals = []
    for entry in reversed(preferred_entries()):  # The quickest to try comes first.
        if need in entry.load().offers:
            try:
                entry.open(Settings(python)).close()
                return f"use --runtime {entry.name}"
            except (InputError, HarnessError) as refusal:
                refusals.append(str(refusal))
    return refusals[0]


def _best(settings: Settings) -> Runtime:
    *candidates, last_resort = preferred_entries()
    for entry in candidates:
        with contextlib.suppress(InputError), contextlib.ExitStack() as rejected:
            runtime = rejected.enter_context(contextlib.closing(entry.open(settings)))
            if not (complaint := _keeps_gpus_from_jobs(runtime, settings)):
                rejected.pop_all()
                return runtime
            settings.notify(f"Not using {entry.name}: {complaint}")
    return last_resort.open(settings)


def _keeps_gpus_from_jobs(runtime: Runtime, settings: Settings) -> str | None:
    with contextlib.suppress(NoUsableGpus):
        if runtime.hides_devices and settings.needs_default_image and not settings.dry_run and runtime.gpu_mode(1, 1):
            return runtime.gpu_complaint(None) if runtime.interpreter(None).cuda else None
    return None
