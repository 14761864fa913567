"""Put the user's own script in the place of a built-in workload."""

import copy
import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from faultbox.model.findings import Finding
from faultbox.model.kinds import BETWEEN_RANKS, kind_named
from faultbox.node.protocol import OPS, STEP
from faultbox.plumbing.errors import InputError
from faultbox.reproduce.draft import Draft, Noted, assumed
from faultbox.reproduce.reported_case import ReportedCase

_MAKES_ITS_OWN_JOB = ("script", "workload", "stubs")
_HANG_SECONDS = 30  # torch would wait for ten minutes or more.


@dataclass(frozen=True)
class OwnScript:
    path: Path
    arguments: list[str]
    source: str

    @classmethod
    def read(cls, path: Path, arguments: str) -> "OwnScript":
        try:
            return cls(path.resolve(), shlex.split(arguments), path.read_text(encoding="utf-8", errors="replace"))
        except OSError as error:
            raise InputError(f"--script {path}: {error.strerror}") from None
        except ValueError as error:
            raise InputError(f"--args: {str(error).lower()}") from None

    def unaided(self, case: ReportedCase, out: Path, found: Sequence[Finding] = ()) -> Draft:
        """It expects what the report shows, unless a run has `found` the causes of that."""
        draft = Draft(case, "no-fault", f"{self.path.name} runs with the report's topology and settings, and no fault.")
        draft.found, draft.guesses = found, case.shows_only_victims and not found
        for cause in found:
            draft.expect(cause.kind, ranks=cause.ranks if kind_named(cause.kind).nature in BETWEEN_RANKS else None)
        if case.cause.kind and not found:
            draft.expect(case.cause.kind)
        if case.shows_only_victims and not case.has_a_log:
            draft.job["timeout"] = assumed(_HANG_SECONDS, "the report tells of a hang")
        return self._put_into(draft, out)

    def with_faults(self, drafts: Iterable[Draft], out: Path, calls: Mapping[str, int] | None) -> list[Draft]:
        """`calls` are those that every rank made with no fault. A draft with nothing to aim at is left out."""
        fitting = (copy.copy(draft) for draft in drafts if draft.faults and not draft.job.keys() & _MAKES_ITS_OWN_JOB)
        return [self._put_into(draft, out) for draft in fitting if calls is None or _aim(draft, calls)]

    def _put_into(self, draft: Draft, out: Path) -> Draft:
        draft.own_script = self.path.name
        draft.job = {key: value for key, value in draft.job.items() if key not in ("args", "backend")}
        draft.job["folder"] = Noted(os.path.relpath(self.path.parent, out.resolve()), "where your script is")
        if re.search(r"\b(?:mp|multiprocessing)\.spawn\(", self.source):
            draft.job["command"] = Noted(["python", self.path.name, *self.arguments], "it starts its own ranks")
            draft.job.pop("rendezvous", None)
        else:
            draft.job["script"] = self.path.name
            draft.job |= {"args": Noted(self.arguments, "given with --args")} if self.arguments else {}
        draft.needs_cuda |= bool(re.search(r"(?i)\bcuda\b|\bnccl\b", self.source))
        return draft


def _aim(draft: Draft, calls: Mapping[str, int]) -> bool:
    aimed = [_aimed(fault, calls) for fault in draft.faults]
    if any(one is None for one in aimed):
        return False
    if any(
        new and _value(new.get("op")) != _value(old.get("op")) for new, old in zip(aimed, draft.faults, strict=True)
    ):
        draft.expectations = [{key: one[key] for key in one if key != "facts"} for one in draft.expectations]
    draft.faults = [one for one in aimed if one]
    return True


def _aimed(fault: dict[str, Any], calls: Mapping[str, int]) -> dict[str, Any] | None:
    """The same fault, at a moment that the script reaches."""
    if not fault.keys() & {"op", "step"}:
        return fault
    rest = {key: value for key, value in fault.items() if key not in ("op", "occurrence", "step")}

    def at(counted: str) -> dict[str, Any]:
        number = assumed(max(1, min(3, calls[counted] - 1)), f"your script makes {calls[counted]}")
        return {STEP: number} if counted == STEP else {"op": assumed(counted), "occurrence": number}

    if calls.get(wanted := _value(fault.get("op", STEP))):
        return rest | at(wanted)
    if fault["type"] == "skip-collective" and "then" not in fault and calls.get(STEP):
        return rest | {"type": "skip-backward"} | at(STEP)
    made = [counted for counted in (STEP, *OPS) if calls.get(counted)]
    any_moment_will_do = fault["type"] in ("stall-rank", "kill-rank", "segfault-rank", "partition", "limit-open-files")
    return rest | at(made[0]) if made and any_moment_will_do else None


def _value(setting: Any) -> Any:
    return setting.value if isinstance(setting, Noted) else setting
