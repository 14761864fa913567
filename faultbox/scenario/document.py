"""What a scenario file holds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec import Struct

from faultbox.faults import Fault
from faultbox.model.expectation import Expectation
from faultbox.model.job import Job
from faultbox.model.recovery import Recovery
from faultbox.scenario.batch_script import BatchScript

VERSION = 1


class ScenarioFile(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """The keys of a file, with its matrix expanded. Each fault is read by its own class."""

    version: int = VERSION
    description: str = ""
    known_gap: str | None = None
    matrix: dict[str, list[Any]] = {}
    job: Job | None = None
    faults: list[dict[str, Any]] | None = None
    expect: list[Expectation]
    recovery: Recovery | None = None


@dataclass(frozen=True)
class Scenario:
    """One job, the faults to inject into it, and the findings expected of the detectors."""

    name: str
    path: Path
    description: str
    job: Job
    faults: tuple[Fault, ...]
    expect: tuple[Expectation, ...]
    known_gap: str | None = None
    recovery: Recovery | None = None
    batch: BatchScript | None = None

    @property
    def folder(self) -> Path:
        return folder_of(self.job, self.path)

    @property
    def script(self) -> Path | None:
        return None if self.job.script is None else (self.folder / self.job.script).resolve()


def folder_of(job: Job, scenario_file: Path) -> Path:
    return (scenario_file.resolve().parent / (job.folder or "")).resolve()
