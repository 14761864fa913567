"""`faultbox pack`."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from faultbox.cli.options import Format, FormatOption, emit_json
from faultbox.plumbing.text import printable

SECONDS_BETWEEN_REPORTS = 5


def pack(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", readable=False, help="A bundle, what `watch` wrote on each node, or logs."),
    ],
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="PATH", help="A .tar.gz file, or a folder for it. Default: this folder."),
    ] = None,
    also: Annotated[
        list[str] | None, typer.Option("--also", metavar="WORD", help="Replace this too, such as a project's name.")
    ] = None,
    output: FormatOption = Format.text,
) -> None:
    """Make one archive to attach to an issue, with user names, host names, addresses and secrets replaced."""
    from faultbox import pack as packing

    with _progress() as show:
        packed = packing.pack(paths, out, also or (), show)
    if output is Format.json:
        emit_json({"version": 1, **packed._asdict(), "archive": str(packed.archive)})
        return
    replaced = ", ".join(f"{kind} ({count})" for kind, count in packed.replaced.items() if count) or "nothing"
    notes = [f"left out: {reason}" for reason in packed.left_out]
    if not packed.same_findings:
        notes.append("warning: the archive gives other findings; compare `faultbox diagnose` on both")
    notes.append(f"Packed {packed.files} files, and replaced: {replaced}. Look through it before you post it.")
    typer.echo(printable("\n".join(notes)), err=True)
    typer.echo(printable(str(packed.archive)))


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[str, float], None]]:
    """In a terminal, a bar. Elsewhere, a line now and then."""
    from rich.console import Console
    from rich.progress import Progress

    console, reported_at = Console(stderr=True), time.monotonic()
    bar = Progress(console=console, transient=True)
    task = bar.add_task("", total=1)

    def show(step: str, share: float) -> None:
        nonlocal reported_at
        if console.is_terminal:
            bar.update(task, description=step, completed=share)
        elif time.monotonic() - reported_at >= SECONDS_BETWEEN_REPORTS:
            reported_at = time.monotonic()
            print(f"faultbox: {step}, {share:.0%}", file=sys.stderr, flush=True)

    with bar if console.is_terminal else contextlib.nullcontext():
        yield show
