"""`faultbox diagnose`."""

from pathlib import Path
from typing import Annotated, NoReturn

import typer

from faultbox.cli.options import ExplainOption, Format, FormatOption, HtmlOption, RulesOption, emit_json


def diagnose(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="PATH...",
            readable=False,
            help="One job's logs, pasted reports, dumps, folders or .tar.gz archives of them; - is standard input.",
        ),
    ] = None,
    pods: Annotated[
        str | None, typer.Option(metavar="SELECTOR", help="Read these Kubernetes pods, as in job-name=x.")
    ] = None,
    namespace: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of those pods. Default: the context's.")
    ] = None,
    context: Annotated[str | None, typer.Option(metavar="NAME", help="Of your kubeconfig.")] = None,
    output: FormatOption = Format.text,
    rules: RulesOption = None,
    html: HtmlOption = None,
    explain: ExplainOption = False,
) -> None:
    """Name the cause of a failed or hung job. Exits 1 if it finds one."""
    from faultbox.plumbing.errors import InputError

    if bool(paths) == bool(pods):
        raise InputError("give either the files of one job, or --pods SELECTOR")
    if not pods:
        if namespace or context:
            raise InputError("--namespace and --context go with --pods")
        _diagnose(paths or [], [], output, rules or [], html, explain)
    from tempfile import TemporaryDirectory

    from faultbox.runtimes.kubernetes.api import Api
    from faultbox.runtimes.kubernetes.others_pods import save_pods

    with TemporaryDirectory(prefix="faultbox-") as folder:
        _diagnose(
            [Path(folder)], save_pods(Api(context, namespace), pods, Path(folder)), output, rules or [], html, explain
        )


def _diagnose(
    paths: list[Path], problems: list[str], output: Format, rules: list[Path], html: Path | None, explain: bool
) -> NoReturn:
    from faultbox import detect

    diagnosis = detect.diagnose(paths, detect.load_rules(rules))
    diagnosis.problems += problems
    if output is Format.json:
        emit_json(diagnosis)
    else:
        from rich.console import Console

        from faultbox.report.finding_lines import print_diagnosis

        print_diagnosis(diagnosis, Console(), explain)
    if html is not None:
        from faultbox.report.html import write_diagnosis

        write_diagnosis(html, diagnosis, paths)
    raise typer.Exit(1 if diagnosis.causes else 0)
