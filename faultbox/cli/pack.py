"""`faultbox pack`."""

from pathlib import Path
from typing import Annotated

import typer

from faultbox.cli.options import Format, FormatOption, emit_json
from faultbox.plumbing.text import printable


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

    packed = packing.pack(paths, out, also or ())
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
