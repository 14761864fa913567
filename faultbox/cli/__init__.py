"""The `faultbox` command. Each command imports what it needs when it runs, so that `--help` starts at once."""

import gc
import io
import sys
from typing import Annotated

import typer

from faultbox.cli import (
    authoring,
    build,
    diagnose,
    explore,
    machine,
    pack,
    replay,
    reproduce,
    rules,
    run,
    simulate,
    watch,
)
from faultbox.cli.runtime_options import WithRuntimeOptions
from faultbox.plumbing.errors import HarnessError, InputError

app = typer.Typer(
    help="Break distributed PyTorch jobs on purpose, and check that the detectors name the cause.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command(cls=WithRuntimeOptions)(run.run)
app.command(cls=WithRuntimeOptions)(explore.explore)
app.command()(replay.replay)
app.command()(diagnose.diagnose)
app.command()(reproduce.reproduce)
app.command(context_settings={"allow_interspersed_args": False})(watch.watch)
app.command(context_settings={"allow_interspersed_args": False})(simulate.simulate)
app.command()(pack.pack)
app.command()(authoring.init)
app.command()(authoring.new)
app.command()(authoring.faults)
app.command()(authoring.schema)
app.command()(machine.doctor)
app.command()(build.build)
app.command()(machine.clean)
app.add_typer(rules.app, name="rules")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"faultbox {version('faultbox')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def _tell(error: Exception) -> None:
    from faultbox.privacy.masking import for_reader

    print(f"faultbox: {for_reader(str(error))}", file=sys.stderr)


def main() -> None:
    gc.set_threshold(100_000)  # Rules and evidence are many small objects that stay, and hardly any form cycles.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For a terminal that is not UTF-8.
    try:
        app()
    except (InputError, HarnessError) as error:
        _tell(error)
        sys.exit(2 if isinstance(error, InputError) else 3)
    except OSError as error:  # Such as a full disk, or a --junit file that cannot be written.
        _tell(error)
        sys.exit(3)
