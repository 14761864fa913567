"""Run many scenarios side by side, and give their results in the order given."""

import dataclasses
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache
from itertools import count
from types import TracebackType

import msgspec
from msgspec.structs import replace

from faultbox.bundle.records import Record, Result
from faultbox.bundle.results_folder import bundles_for, claimed
from faultbox.bundle.store import Bundle
from faultbox.grading.grader import Grader
from faultbox.model.recovery import Recovery
from faultbox.plumbing.errors import HarnessError, InputError, Interrupted, NeedsColdStart, Skip
from faultbox.runner.environments import Environment
from faultbox.runner.plan import Plan, make_plan
from faultbox.runner.run import INTERRUPTED, run_scenario
from faultbox.runner.run_options import Options
from faultbox.runner.warmth import READ_TOO_EARLY
from faultbox.runtimes import Runtime, Settings, open_runtime
from faultbox.scenario import Scenario


def run_suite(scenarios: Sequence[Scenario], options: Options, grader: Grader) -> list[Result]:
    with Suite(options, grader, scenarios) as suite:
        return list(suite.run(scenarios))


class Suite:
    """Holds the runtime, with its warm processes, for any number of runs. Nothing outlives the `with` block."""

    def __init__(self, options: Options, grader: Grader, scenarios: Sequence[Scenario]) -> None:
        for scenario in scenarios:
            grader.check(scenario)
        options = dataclasses.replace(options, notify=cache(options.notify))  # Each piece of news is told once.
        self._options, self._grader = options, grader
        self._claims = ExitStack()
        self._stop = threading.Event()
        self._pools: list[ThreadPoolExecutor] = []
        self.running: list[str] = []
        self._control_runs: dict[bytes, list[Record]] = {}  # Scenarios with one job share them.
        self._control_locks: dict[bytes, threading.Lock] = {}
        self._starts_no_more = False
        self._trials = count(1)
        settings = Settings(
            python=options.python,
            gpus=options.gpus,
            options=options.runtime_options,
            most_nodes=max((scenario.job.nodes for scenario in scenarios), default=1),
            needs_default_image=not scenarios or any(scenario.job.image is None for scenario in scenarios),
            stop=self._stop,
            notify=options.notify,
            dry_run=options.dry_run,
        )
        self.runtime = open_runtime(options.runtime, settings)
        self._other_pythons: dict[str, Runtime | HarnessError] = {}  # For `job.requirements`.

    def __enter__(self) -> "Suite":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.stop()
        for pool in self._pools:
            pool.shutdown()
        for runtime in (*self._other_pythons.values(), self.runtime):
            if isinstance(runtime, Runtime):
                runtime.close()
        self._claims.close()

    def stop(self) -> None:
        """Running scenarios close their evidence and end as `error`. The others never start."""
        self._stop.set()

    def start_no_more(self) -> None:
        """Running scenarios finish."""
        self._starts_no_more = True

    @property
    def is_stopped(self) -> bool:
        return self._stop.is_set()

    @property
    def starts_more(self) -> bool:
        return not (self.is_stopped or self._starts_no_more)

    def run_trial(self, scenario: Scenario) -> Result:
        """One of the runs that shrink a failure. Its bundle gets the next number that nothing is in the way of."""
        while True:
            name = f"trials/{next(self._trials)}"
            with suppress(InputError):
                bundles_for(self._options.out, [name])[0].refuse_others_files()
                break
        return next(self.run([dataclasses.replace(scenario, name=name)]))

    def plan(self, scenario: Scenario) -> Plan | Result:
        """How it would run; or its result, if it cannot."""
        try:
            return make_plan(scenario, self._runtime_for(scenario), self._options)
        except Skip as reason:
            return self._not_run(scenario, reason)
        except HarnessError as error:
            return self._not_run(scenario, error)
        except Interrupted:
            return self._not_run(scenario, Skip(INTERRUPTED))

    def run(self, scenarios: Sequence[Scenario], *, keeps_calls: bool = False) -> Iterator[Result]:
        """Starts at once. Each result comes as soon as those before it have. With `keeps_calls`, it has `seen`."""
        self._keeps_calls = keeps_calls or self._options.control
        repeat = self._options.repeat
        rounds = [f"/run{number}" for number in range(1, repeat + 1)] if repeat > 1 else [""]
        bundles = bundles_for(
            self._options.out, [scenario.name + suffix for scenario in scenarios for suffix in rounds]
        )
        plans = [self.plan(scenario) for scenario in scenarios]
        specs = dict.fromkeys((plan.runtime, plan.spec) for plan in plans if isinstance(plan, Plan))
        for scenario, bundle in zip((scenario for scenario in scenarios for _ in rounds), bundles, strict=True):
            for written in (bundle, *(_beside(bundle, suffix) for suffix in self._control_names(scenario))):
                written.refuse_others_files()
        out, companions = self._options.out, self._options.companions
        if specs or out.is_dir():
            self._claims.close()
            spared = None if companions is None or self._pools else bundles_for(out, companions)  # Its own earlier too.
            self._claims.enter_context(claimed(out, bundles, spared))
        for runtime, spec in specs:
            runtime.warm_up(spec)
        jobs = self._options.jobs or min((runtime.capacity(spec) for runtime, spec in specs), default=1)
        self._pools.append(pool := ThreadPoolExecutor(jobs))
        unused = iter(bundles)
        futures = [[pool.submit(self._run_once, plan, next(unused)) for _ in rounds] for plan in plans]
        return map(_summary, futures)

    def _runtime_for(self, scenario: Scenario) -> Runtime:
        name, settings = self.runtime.name, self.runtime.settings
        if not scenario.job.requirements:
            return self.runtime
        if not self.runtime.is_local:
            raise Skip(
                f"job.requirements are installed here, where nodes of `{name}` cannot use them; install them there"
            )
        environment = Environment(scenario.job.requirements, scenario.folder, settings)
        if settings.dry_run and not environment.is_made:
            settings.notify("A dry run installs no job.requirements, so the versions shown are those installed now.")
            return self.runtime
        if environment.python not in self._other_pythons:
            try:
                environment.make()
                found: Runtime | HarnessError = open_runtime(
                    name, dataclasses.replace(settings, python=environment.python)
                )
            except HarnessError as error:
                found = error
            self._other_pythons[environment.python] = found
        if isinstance(known := self._other_pythons[environment.python], HarnessError):
            raise known
        return known

    def _not_run(self, scenario: Scenario, reason: Exception) -> Result:
        return Result(
            name=scenario.name,
            verdict="skip" if isinstance(reason, Skip) else "error",
            runtime=self.runtime.name,
            expect=list(scenario.expect),
            faults=msgspec.to_builtins(list(scenario.faults)),
            problems=[str(reason)],
        )

    def _run_once(self, plan: Plan | Result, bundle: Bundle) -> Result:
        if isinstance(plan, Result):
            return plan
        if not self.starts_more:
            return self._not_run(plan.scenario, Skip(INTERRUPTED))
        self.running.append(plan.scenario.name)
        try:
            controls = self._controls(plan, bundle)
            if failed := next((control.result for control in controls if control.result.verdict != "pass"), None):
                how = "fails" if failed.verdict == "fail" else "cannot be judged"
                problems = [f"the job {how} with no fault injected: {problem}" for problem in failed.problems]
                scenario = plan.scenario
                own = {
                    "name": scenario.name,
                    "expect": list(scenario.expect),
                    "faults": msgspec.to_builtins(list(scenario.faults)),
                }
                return replace(failed, **own, verdict="error", problems=problems)
            result = self._run_and_grade(plan, bundle, controls).result
            return replace(result, seen=controls[0].result.seen) if controls else result
        except (Skip, HarnessError, OSError) as reason:
            return self._not_run(plan.scenario, reason)
        finally:
            self.running.remove(plan.scenario.name)

    def _control_names(self, scenario: Scenario) -> tuple[str, ...]:
        """Two show whether the job is deterministic."""
        if scenario.recovery is not None and (scenario.faults or scenario.recovery.same_as_control is not None):
            return ("control", "control2")
        return ("control",) if self._options.control and scenario.faults else ()

    def _controls(self, plan: Plan, bundle: Bundle) -> list[Record]:
        """Runs of the same job on the same backend, with no fault."""
        scenario = plan.scenario
        if len(names := self._control_names(scenario)) < 2:
            return [self._control(plan, bundle, name) for name in names]
        key = msgspec.json.encode([scenario.job, plan.gpus.backend, plan.setup.workload_args, str(scenario.folder)])
        with self._control_locks.setdefault(key, threading.Lock()):
            if key not in self._control_runs:
                self._control_runs[key] = [self._control(plan, bundle, name) for name in names]
        return self._control_runs[key]

    def _control(self, plan: Plan, bundle: Bundle, suffix: str) -> Record:
        scenario = plan.scenario
        control = dataclasses.replace(
            scenario,
            name=f"{scenario.name}.{suffix}",
            job=replace(scenario.job, backend=plan.gpus.backend),
            faults=(),
            expect=(),
            known_gap=None,
            recovery=None if scenario.recovery is None else Recovery(),
        )
        if not self.is_stopped:
            record = self._run_and_grade(make_plan(control, plan.runtime, self._options), _beside(bundle, suffix))
        if self.is_stopped:  # A control that was cut short says nothing of the job.
            raise HarnessError(INTERRUPTED)
        return record

    def _run_and_grade(self, plan: Plan, bundle: Bundle, controls: Sequence[Record] = ()) -> Record:
        try:
            record = run_scenario(plan, bundle, self._grader.words, self._stop)
        except NeedsColdStart as found:
            cold = dataclasses.replace(
                plan, cold_because=READ_TOO_EARLY.format(found), spec=dataclasses.replace(plan.spec, warm=False)
            )
            return self._run_and_grade(cold, bundle, controls)
        except Skip:
            bundle.discard()
            raise
        if not self._keeps_calls:
            record.result.seen = {}
        if record.training:
            record.training.controls = [control.training.attempts[-1] for control in controls if control.training]
        record.result = self._grader.grade(bundle, record)
        bundle.finish(record)
        return record


def _beside(bundle: Bundle, suffix: str) -> Bundle:
    return Bundle(bundle.folder.with_name(f"{bundle.folder.name}.{suffix}"))


def _summary(rounds: list[Future[Result]]) -> Result:
    """Of a scenario's repeats, the worst. None is ever run again to improve it."""
    results = [future.result() for future in rounds]
    worst = max(results, key=lambda result: ("skip", "pass", "fail", "error").index(result.verdict))
    if len(results) == 1:
        return worst
    verdicts = Counter[str](result.verdict for result in results)
    flaky = [f"flaky: passed {verdicts['pass']} of {len(results)} runs"] if 0 < verdicts["pass"] < len(results) else []
    return replace(worst, runs=dict(verdicts), problems=[*flaky, *worst.problems])
