"""The commands that help to write scenarios: `init`, `new`, `faults` and `schema`."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

from faultbox.cli.options import Format, FormatOption, emit_json
from faultbox.plumbing.errors import InputError
from faultbox.plumbing.outputs import create
from faultbox.plumbing.text import printable


def init(folder: Annotated[Path, typer.Argument(help="Where to put them.")] = Path("scenarios")) -> None:
    """Copy the shipped scenarios here. Files that exist are left as they are."""
    from faultbox.plumbing import shipped_files

    shipped = shipped_files.folder("scenarios")
    files = [file for file in sorted(shipped.rglob("*")) if file.is_file() and "__pycache__" not in file.parts]
    kept = [file for file in files if not create(file.read_bytes(), folder / file.relative_to(shipped))]
    note = f", and kept {len(kept)} that were there" if kept else ""
    print(printable(f"Wrote {len(files) - len(kept)} files to {folder}{note}. Run them with: faultbox run {folder}"))


def new(
    fault: Annotated[str, typer.Argument(help="A type from `faultbox faults`.")],
    file: Annotated[Path | None, typer.Argument(help="Default: FAULT.yaml. - is standard output.")] = None,
) -> None:
    """Write a working scenario for a fault, to edit."""
    from faultbox.scenario.reference import starter

    text, file = starter(fault), file or Path(f"{fault}.yaml")
    if file == Path("-"):
        print(text, end="")
        return
    file = file / f"{fault}.yaml" if file.is_dir() else file
    if not create(text.encode(), file):
        raise InputError(f"{file}: exists already; name another file")
    print(printable(f"Wrote {file}. Run it with: faultbox run {file}"))


def faults(
    fault: Annotated[str | None, typer.Argument(help="Only this type.")] = None, output: FormatOption = Format.text
) -> None:
    """List the fault types and their keys. Defaults are in parentheses."""
    from faultbox.faults import fault_types
    from faultbox.scenario.reference import describe_fault, fault_named

    entries = [describe_fault(one) for one in ([fault_named(fault)] if fault else fault_types().values())]
    if output is Format.json:
        rows = [entry._asdict() | {"keys": [key._asdict() for key in entry.keys]} for entry in entries]
        emit_json({"version": 1, "faults": rows})
        return
    for entry in entries:
        facts = {"keys": ", ".join(map(str, entry.keys)), "when": entry.when, "finding": entry.finding}
        lines = [entry.type, *textwrap.wrap(entry.summary, 100), *(f"{k}: {v}" for k, v in facts.items() if v)]
        print(printable("\n  ".join(lines)), end="\n\n")


def schema() -> None:
    """Print a JSON Schema of scenario files, for editors."""
    from faultbox.scenario.reference import json_schema

    emit_json(json_schema())
