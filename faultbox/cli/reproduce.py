"""`faultbox reproduce`."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from faultbox.cli.options import Format, FormatOption, HtmlOption, RulesOption, Running, emit_json, with_groups
from faultbox.plumbing.text import printable


@with_groups
def reproduce(
    report: Annotated[
        Path,
        typer.Argument(
            metavar="REPORT",
            readable=False,
            help="A pasted bug report, a log, or a folder or archive of one job's logs; - is standard input.",
        ),
    ],
    no_run: Annotated[bool, typer.Option("--no-run", help="Only write the scenarios.")] = False,
    script: Annotated[
        Path | None, typer.Option(metavar="FILE", readable=False, help="Run this as the job. It runs with your rights.")
    ] = None,
    args: Annotated[str, typer.Option("--args", metavar="TEXT", help="For that script.")] = "",
    install: Annotated[bool, typer.Option("--install", help="Install the report's versions from the index.")] = False,
    no_shrink: Annotated[bool, typer.Option("--no-shrink", help="Do not look for a smaller scenario.")] = False,
    output: FormatOption = Format.text,
    *,
    running: Running,
    rules: RulesOption = None,
    html: HtmlOption = None,
) -> None:
    """Write scenarios for a bug report, run them, and compare. Exits 1 if none reproduces it."""
    from faultbox.cli import live_status
    from faultbox.plumbing.errors import InputError
    from faultbox.reproduce import try_scenarios
    from faultbox.reproduce.own_script import OwnScript

    if args and script is None:
        raise InputError("--args goes with --script")
    options = replace(running.options(), notify=_tell)
    signals: list[int] = []
    request = try_scenarios.Request(
        rules=rules or (),
        script=OwnScript.read(script, args) if script else None,
        run=not no_run,
        shrink=not no_shrink,
        before_installing=partial(_show_packages, may_ask=not no_run) if install else None,
        while_running=partial(live_status.stopping_on_signals, received=signals),
    )
    reproduction = try_scenarios.reproduce(report, options, request)
    if output is Format.json:
        emit_json(reproduction)
    else:
        from rich.console import Console

        from faultbox.report.reproduction_lines import print_reproduction

        print_reproduction(reproduction, Console())
    if html is not None:
        from faultbox.report.html import write_reproduction

        write_reproduction(html, reproduction, report)

    if signals:
        raise typer.Exit(128 + signals[0])
    verdicts = {candidate.result.verdict for candidate in reproduction.candidates if candidate.result}
    if "error" in verdicts or verdicts == {"skip"}:
        raise typer.Exit(3)
    raise typer.Exit(0 if reproduction.reproduced or (no_run and reproduction.candidates) else 1)


def _tell(news: str) -> None:
    print(printable(news), file=sys.stderr)


def _show_packages(requirements: list[str], may_ask: bool) -> None:
    _tell(f"Packages that the report names, to install from the index: {', '.join(requirements) or 'none'}")
    is_attended = may_ask and sys.stdin.isatty() and sys.stderr.isatty()
    if requirements and is_attended and not typer.confirm("Installing runs their code. Go on?", err=True):
        raise typer.Exit(2)
