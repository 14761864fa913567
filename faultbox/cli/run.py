"""`faultbox run`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from faultbox.cli import options as shared
from faultbox.cli import runtime_options
from faultbox.plumbing.errors import InputError


@shared.with_groups
def run(
    context: typer.Context,
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Scenario files, or folders of them.")],
    select: shared.SelectOption = None,
    shard: Annotated[str | None, typer.Option(metavar="I/N", help="Run only the Ith of N parts, from 1.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the plan, and start nothing.")] = False,
    repeat: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Run each N times; report flaky ones.")] = 1,
    control: Annotated[bool, typer.Option("--control", help="First run each job with no fault.")] = False,
    *,
    running: shared.Running,
    collectives: shared.CollectivesOption = None,
    gpus: Annotated[str | None, typer.Option(metavar="0,1|none", help="Use only these GPUs.")] = None,
    judging: shared.Judging,
    demands: shared.Demands,
    reporting: shared.Reporting,
) -> None:
    """Run scenarios, and judge what the detectors make of each."""
    from faultbox.cli import live_status, selection
    from faultbox.cli.verdicts import Verdicts
    from faultbox.runner import Suite
    from faultbox.scenario import load_suite

    scenarios = [scenario for scenario in load_suite(paths) if selection.is_selected(scenario.name, select)]
    if not scenarios:
        raise InputError(f"-k {select}: no scenario has such a name")
    verdicts = Verdicts(reporting, max(len(scenario.name) for scenario in scenarios), demands, judging.scored_by)
    grader = judging.grader()
    whole_suite, scenarios = scenarios, selection.shard(scenarios, shard)
    options = replace(
        running.options(),
        collectives=collectives,
        gpus=gpus,
        repeat=repeat,
        control=control,
        dry_run=dry_run,
        companions=tuple({one.name for one in whole_suite} - {one.name for one in scenarios}),
        runtime_options=runtime_options.given_to(context),
        notify=lambda news: live_status.tell(verdicts.console, news),
    )
    signals: list[int] = []
    with Suite(options, grader, scenarios) as suite:
        if dry_run:
            live_status.print_plans(suite, scenarios, reporting.output)
            return
        with live_status.stopping_on_signals(suite, signals), live_status.shown(suite, verdicts, len(scenarios)):
            for result in suite.run(scenarios):
                verdicts.add(result)
    code = verdicts.finish(options.out)
    raise typer.Exit(128 + signals[0] if signals else code)
