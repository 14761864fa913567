"""`faultbox explore`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from faultbox.cli import options as shared
from faultbox.cli import runtime_options


@shared.with_groups
def explore(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(metavar="SCENARIO", help="Its job and its `recovery` are used.")],
    runs: Annotated[int, typer.Option(min=1, max=10_000, metavar="N", help="How many to draw.")] = 50,
    seed: Annotated[int | None, typer.Option(metavar="S", help="Default: a new one, which is printed.")] = None,
    only: Annotated[list[str] | None, typer.Option(metavar="TYPE,...", help="Draw only these faults.")] = None,
    budget: Annotated[float | None, typer.Option(min=0, metavar="SECONDS", help="Start no run after this.")] = None,
    *,
    running: shared.Running,
    collectives: shared.CollectivesOption = None,
    judging: shared.Judging,
    reporting: shared.Reporting,
) -> None:
    """Draw faults for a job from a seed, and shrink each failure to a small scenario."""
    import random
    import threading

    from faultbox.cli import live_status
    from faultbox.cli.verdicts import Verdicts
    from faultbox.explore import campaign
    from faultbox.report.results import print_left_out, print_verdicts_by_fault
    from faultbox.runner import Suite
    from faultbox.runner.run import INTERRUPTED
    from faultbox.scenario.loading import load_one

    written, types = load_one(path), [name for names in only or () for name in names.split(",")]
    base = campaign.explored(written)
    campaign.check_types(types)
    seed = random.randrange(1_000_000) if seed is None else seed
    verdicts = Verdicts(reporting, name_width=24)
    options = replace(
        running.options(),
        collectives=collectives,
        runtime_options=runtime_options.given_to(context),
        notify=lambda news: live_status.tell(verdicts.console, news),
    )
    grader, failures = judging.grader(), []
    options.notify(f"seed: {seed}")  # Now, since a campaign may be killed.
    if keys := ", ".join(campaign.unchecked_keys(written)):
        options.notify(f"Not checked as written, since they hold only for the scenario's own faults: {keys}.")
    left_out: dict[str, str] = {}
    shrunk: list[Path] = []
    signals: list[int] = []
    with Suite(options, grader, [base]) as suite, live_status.stopping_on_signals(suite, signals):
        if budget is not None:
            (timer := threading.Timer(budget, suite.start_no_more)).daemon = True
            timer.start()
        with live_status.shown(suite, verdicts, runs):
            if (known := campaign.learn(base, suite)) is None:
                options.notify("Stopped before the job had run once with no fault, so nothing was drawn.")
            else:
                if known.saves_lastingly:
                    options.notify(campaign.SAVES_ARE_SPARED)
                deck = campaign.deck_for(base, known, types)
                scenarios, left_out = deck.deal(seed, runs), deck.left_out
                for scenario, result in zip(scenarios, suite.run(scenarios), strict=True):
                    if INTERRUPTED not in result.problems:
                        verdicts.add(result)
                        failures += [(scenario, result)] if result.verdict == "fail" else []
                shrunk += campaign.shrink_all(failures, deck, suite, options.out, lambda: suite.starts_more)
    print_verdicts_by_fault(verdicts.results, verdicts.console)
    print_left_out(left_out, verdicts.console)
    code = verdicts.finish(options.out, seed=seed, shrunk=list(map(str, shrunk)), left_out=left_out)
    raise typer.Exit(128 + signals[0] if signals else code)
