"""`faultbox replay`."""

from pathlib import Path
from typing import Annotated

import typer

from faultbox.cli import options as shared
from faultbox.plumbing.errors import InputError

BUNDLES_FOR_A_PROCESS = 8


@shared.with_groups
def replay(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Bundles, or folders that hold them.")],
    select: shared.SelectOption = None,
    *,
    judging: shared.Judging,
    demands: shared.Demands,
    reporting: shared.Reporting,
    explain: shared.ExplainOption = False,
) -> None:
    """Judge stored bundles with today's rules, and show what changed. Needs no job and no torch."""
    from faultbox.bundle.results_folder import find_bundles
    from faultbox.cli.selection import is_selected
    from faultbox.cli.verdicts import Verdicts
    from faultbox.plumbing.forked import forked_map
    from faultbox.privacy.masking import noticed, remember

    grader = judging.grader()
    bundles = [(name, bundle) for name, bundle in find_bundles(paths) if is_selected(name, select)]
    if not bundles:
        raise InputError(f"-k {select}: no bundle has such a name")
    verdicts = Verdicts(reporting, max(len(name) for name, _ in bundles), demands, judging.scored_by, explain)
    # A user's own detector may not expect to run beside itself.
    for_a_process = len(bundles) if judging.detector else BUNDLES_FOR_A_PROCESS
    for (result, stored), secrets in forked_map(lambda one: (grader.replay(*one), noticed()), bundles, for_a_process):
        remember(secrets)
        verdicts.add(result, None if judging.detector else stored)
    raise typer.Exit(verdicts.finish())
