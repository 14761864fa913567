"""The judge and the warm suite that a process's tests share. Neither starts before a test needs it."""

import dataclasses
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from faultbox.bundle.records import Result
from faultbox.bundle.results_folder import bundles_for
from faultbox.bundle.store import Bundle
from faultbox.grading.grader import Grader
from faultbox.scenario import Scenario

if TYPE_CHECKING:
    from faultbox.runner import Suite

RESULTS = "faultbox-results"


class Bench:
    def __init__(self, config: pytest.Config) -> None:
        self._option, self._here = config.option, config.invocation_params.dir
        out = self._option.faultbox_out or config.rootpath / RESULTS / "pytest"
        self.out = Path(os.path.normpath(self._here / out))
        self._scenarios: dict[int, Scenario] = {}
        self._cleanup = ExitStack()

    def expect(self, scenarios: Sequence[Scenario]) -> None:
        """Scenarios whose bundles would share a folder get numbers, the same ones in each of xdist's workers."""
        taken: Counter[str] = Counter()
        for scenario in scenarios:
            folder = str(bundles_for(self.out, [scenario.name])[0].folder).lower()
            taken[folder] += 1
            name = scenario.name if taken[folder] == 1 else f"{scenario.name}/{taken[folder]}"
            self._scenarios[id(scenario)] = dataclasses.replace(scenario, name=name)

    def run(self, scenario: Scenario) -> Result:
        return next(self._suite.run([self._scenarios[id(scenario)]]))

    def replay(self, name: str, bundle: Bundle) -> Result:
        return self._grader.replay(name, bundle)[0]

    def close(self) -> None:
        self._cleanup.close()

    @cached_property
    def _grader(self) -> Grader:
        option = self._option
        rules = [self._here / folder for folder in option.faultbox_rules]
        labels = option.faultbox_labels and self._here / option.faultbox_labels
        return Grader(rules, option.faultbox_detector, option.faultbox_match, option.faultbox_evidence, labels)

    @cached_property
    def _suite(self) -> "Suite":
        from faultbox.runner import Options, Suite  # Needs Linux, which bundles do not.

        options = Options(
            out=self.out, runtime=self._option.faultbox_runtime, backend=self._option.faultbox_backend, companions=None
        )
        return self._cleanup.enter_context(Suite(options, self._grader, list(self._scenarios.values())))
