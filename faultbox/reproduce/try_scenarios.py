"""Write a report's scenarios, run them, compare, and shrink the one that reproduces it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from faultbox import detect
from faultbox.bundle.records import Result
from faultbox.grading.grader import Grader
from faultbox.plumbing.errors import InputError
from faultbox.reproduce.answer import Reproduction
from faultbox.reproduce.conclusion import best_of, cut_short
from faultbox.reproduce.markdown import markdown
from faultbox.reproduce.own_script import OwnScript
from faultbox.reproduce.report_text import open_report
from faultbox.reproduce.reproducer import Reproducer
from faultbox.reproduce.smallest import smallest
from faultbox.runner import Options, Suite
from faultbox.runner.environments import missing_wheel
from faultbox.runner.run import INTERRUPTED
from faultbox.runtimes import host
from faultbox.scenario import Scenario
from faultbox.scenario.writing import as_yaml


@dataclass(frozen=True, kw_only=True)
class Request:
    rules: Sequence[Path] = ()
    script: OwnScript | None = None
    run: bool = True
    shrink: bool = True
    # With this, the report's packages are installed. It is shown them first, and may raise.
    before_installing: Callable[[list[str]], None] | None = None
    # Entered around the runs. If it stops the suite, the answer is what has been found by then.
    while_running: Callable[[Suite], AbstractContextManager[object]] = nullcontext


def reproduce(report: Path, options: Options, request: Request) -> Reproduction:
    """The scenarios go into `options.out`, and their bundles into `runs` below it."""
    source = open_report(report, detect.load_rules(request.rules))
    plan = Reproducer(source, options.out, request.script, install=request.before_installing is not None)
    if request.before_installing and plan.untried.candidates:
        python = host.describe(host.find_python(options.python))
        if obstacle := missing_wheel(plan.untried.requirements, python):
            if request.run:
                raise InputError(f"--install: {obstacle}")
            options.notify(obstacle)
        request.before_installing(plan.untried.requirements)
    scenarios = plan.write(options.backend)
    if not (request.run and scenarios):
        return plan.untried
    runs = replace(options, out=options.out / "runs")
    with Suite(runs, Grader(request.rules), scenarios) as suite, request.while_running(suite):
        # NCCL was the report's choice, not the user's. Where it cannot run, Gloo may still show the fault.
        on_nccl = not any(each.job.backend == "nccl" and _is_skip(suite.plan(each)) for each in scenarios)
        scenarios = plan.write(options.backend, insist_on_nccl=on_nccl)
        results: list[Result] = []
        if request.script:
            [unaided] = suite.run(scenarios[:1], keeps_calls=True)
            results = [] if plan.learn_from(request.script, unaided) else [unaided]  # A changed scenario must pass too.
            scenarios = plan.write(options.backend, insist_on_nccl=on_nccl)
        results += suite.run(scenarios[len(results) :])
        reproduction = plan.conclude(results)
        if any(INTERRUPTED in result.problems for result in results):
            reproduction.summary = cut_short(reproduction.summary, reproduction.reproduced)
            reproduction.ask = reproduction.ask if reproduction.reproduced else ""
        if reproduction.reproduced:
            _hand_over(reproduction, plan, scenarios, suite, request, options.notify)
        reproduction.interrupted = suite.is_stopped
        return reproduction


def _is_skip(plan: object) -> bool:
    return isinstance(plan, Result) and plan.verdict == "skip"


def _hand_over(
    reproduction: Reproduction,
    plan: Reproducer,
    scenarios: list[Scenario],
    suite: Suite,
    request: Request,
    notify: Callable[[str], None],
) -> None:
    best = best_of(reproduction.candidates)
    index = reproduction.candidates.index(best)
    scenario = scenarios[index]

    def reproduces(result: Result) -> bool:
        return result.verdict == "pass" and plan.judge(index, result).match == best.match

    def summarise(scenario: Scenario, path: Path) -> None:
        summary = markdown(reproduction, best, path, scenario, plan.private, is_ours=request.script is None)
        reproduction.markdown = str(plan.add_file("summary.md", summary))

    summarise(scenario, scenario.path)  # Now, since shrinking takes long, and the command may be killed.
    if not (request.shrink and suite.starts_more):
        return
    notify(
        f"Reproduced by {best.match}: see {reproduction.markdown}. Looking for a smaller scenario; Ctrl-C ends that."
    )
    if (small := smallest(scenario, suite, reproduces)) is not scenario:
        path = plan.add_file(f"{scenario.name}-shrunk.yaml", as_yaml(small))
        reproduction.shrunk = str(path)
        summarise(small, path)
