"""`faultbox replay`."""

from pathlib import Path
from typing import Annotated

import typer

from faultbox.cli import options as shared
from faultbox.plumbing.errors import InputError

BUNDLES_FOR_A_PROCESS = 8


def replay(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Bundles, or folders that hold them.")],
    select: shared.SelectOption = None,
    rules: shared.RulesOption = None,
    detector: shared.DetectorOption = None,
    detector_timeout: shared.DetectorTimeoutOption = 30,
    labels: shared.LabelsOption = None,
    match: shared.MatchOption = shared.Match.all,
    evidence: shared.EvidenceOption = shared.Evidence.all,
    baseline: shared.BaselineOption = None,
    require: shared.RequireOption = None,
    strict: shared.StrictOption = False,
    output: shared.FormatOption = shared.Format.text,
    junit: shared.JunitOption = None,
    html: shared.HtmlOption = None,
    verbose: shared.VerboseOption = False,
    explain: shared.ExplainOption = False,
) -> None:
    """Judge stored bundles with today's rules, and show what changed. Needs no job and no torch."""
    from faultbox.bundle.results_folder import find_bundles
    from faultbox.cli.selection import is_selected
    from faultbox.cli.verdicts import Verdicts, make_grader
    from faultbox.plumbing.forked import forked_map
    from faultbox.privacy.masking import noticed, remember

    grader = make_grader(rules, detector, detector_timeout, labels, match, evidence)
    bundles = [(name, bundle) for name, bundle in find_bundles(paths) if is_selected(name, select)]
    if not bundles:
        raise InputError(f"-k {select}: no bundle has such a name")
    verdicts = Verdicts(
        output=output,
        verbose=verbose,
        explain=explain,
        junit=junit,
        html=html,
        baseline=baseline,
        require=require or (),
        strict=strict,
        match=match,
        with_scorecard=detector is not None or evidence is not shared.Evidence.all or match is not shared.Match.all,
        name_width=max(len(name) for name, _ in bundles),
    )
    # A user's own detector may not expect to run beside itself.
    for_a_process = len(bundles) if detector else BUNDLES_FOR_A_PROCESS
    for (result, stored), secrets in forked_map(lambda one: (grader.replay(*one), noticed()), bundles, for_a_process):
        remember(secrets)
        verdicts.add(result, None if detector else stored)
    raise typer.Exit(verdicts.finish())
