"""A scenario or a bundle as a test, and its verdict as pytest's outcome."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

import pytest

from faultbox.bundle.records import Result
from faultbox.bundle.results_folder import stale_bundles
from faultbox.bundle.store import Bundle
from faultbox.plumbing.errors import HarnessError, InputError
from faultbox.privacy.masking import for_reader, notice_folder
from faultbox.pytest_plugin.bench import Bench
from faultbox.report.results import result_lines
from faultbox.scenario import Scenario, load_scenarios


class VerdictItem(pytest.Item):
    """The job runs during set-up, so that the harness's trouble is an error, and only a wrong diagnosis a failure."""

    def __init__(self, *, name: str, bench: Bench, **keywords: Any) -> None:
        super().__init__(name=_one_line(name).replace("::", ":"), **keywords)
        self.bench = bench
        self.add_marker("faultbox")

    def judge(self) -> Result:
        raise NotImplementedError

    def setup(self) -> None:
        try:
            result = self.judge()
        except (InputError, HarnessError) as error:
            raise pytest.fail.Exception(for_reader(str(error)), pytrace=False) from None
        self._result = result
        if result.bundle:
            notice_folder(Path(result.bundle))
        keys = ("verdict", "runtime", "backend", "gpu_mode", "collectives", "bundle")
        facts = {key: getattr(result, key) for key in keys} | result.versions
        self.user_properties += [(f"faultbox.{key}", value) for key, value in facts.items() if value is not None]
        if result.verdict == "skip" and not self.config.getoption("faultbox_strict"):
            pytest.skip(for_reader("; ".join(result.problems)))
        if result.verdict in ("skip", "error"):
            _fail(result)

    def runtest(self) -> None:
        if self._result.verdict == "fail":
            _fail(self._result)
        if self._result.known_gap is not None:
            pytest.xfail(for_reader(self._result.known_gap))

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class ScenarioItem(VerdictItem):
    def __init__(self, *, scenario: Scenario, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.scenario = scenario

    def judge(self) -> Result:
        return self.bench.run(self.scenario)


class BundleItem(VerdictItem):
    def __init__(self, *, bundle: Bundle, **keywords: Any) -> None:
        super().__init__(**keywords)
        self._bundle = bundle

    def judge(self) -> Result:
        return self.bench.replay(self.name, self._bundle)


class ScenarioCollector(pytest.File):
    """`folder` is its place below the path that the user gave, which is part of a scenario's name."""

    def __init__(self, *, bench: Bench, folder: Path, **keywords: Any) -> None:
        super().__init__(**keywords)
        self._bench, self._prefix = bench, "".join(f"{part}/" for part in folder.parts)

    def collect(self) -> Iterator[pytest.Item]:
        try:
            scenarios = load_scenarios(self.path, self._prefix + self.path.stem)
        except InputError as error:
            raise self.CollectError(for_reader(str(error))) from None
        for scenario in scenarios:
            name = scenario.name.removeprefix(self._prefix)
            yield ScenarioItem.from_parent(self, name=name, bench=self._bench, scenario=scenario)


class BundleFile(pytest.File):
    def __init__(self, *, bench: Bench, root: Path, **keywords: Any) -> None:
        super().__init__(**keywords)
        self._bench, self._root = bench, root

    def collect(self) -> Iterator[pytest.Item]:
        folder = self.path.parent
        bundle = Bundle(folder, is_stale=bool(stale_bundles(self._root, [folder])))
        yield BundleItem.from_parent(self, name=folder.name, bench=self._bench, bundle=bundle)


def _fail(result: Result) -> NoReturn:
    """The first line is what pytest's short summary shows."""
    lines = [_one_line("; ".join(result.problems)), "", *(line.plain for line in result_lines(result))]
    pytest.fail("\n".join(lines), pytrace=False)


def _one_line(text: str) -> str:
    return for_reader(text).replace("\n", " ")
