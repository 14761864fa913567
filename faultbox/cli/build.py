"""`faultbox build`."""

import contextlib
import os
import signal
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from faultbox.plumbing.errors import HarnessError, InputError, Skip
from faultbox.plumbing.text import printable

if TYPE_CHECKING:
    from faultbox.gpu.nccl import BuildProgress


def build(
    nccl: Annotated[bool, typer.Option("--nccl", help="Build NCCL for simulated GPUs, and no image.")] = False,
    source: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="FILE|URL",
            help="With --nccl: a copy of Debian's source archive. Default: $FAULTBOX_NCCL_SOURCE, else Debian itself.",
        ),
    ] = None,
    cuda: Annotated[bool, typer.Option("--cuda", help="Install torch in it, instead of borrowing the host's.")] = False,
    no_compiler: Annotated[
        bool, typer.Option("--no-compiler", help="Install no C compiler in it, so that the build needs no network.")
    ] = False,
    base_image: Annotated[
        str | None,
        typer.Option(metavar="IMAGE", help="Default: $FAULTBOX_BASE_IMAGE, else python:X.Y-slim for this Python."),
    ] = None,
    tag: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: $FAULTBOX_IMAGE, else faultbox:latest.")
    ] = None,
    python: Annotated[
        str | None, typer.Option(metavar="PATH", help="Match this interpreter, for `run --python`.")
    ] = None,
) -> None:
    """Build the image that --runtime docker uses, or with --nccl, NVIDIA's NCCL for simulated GPUs."""
    if nccl and (cuda or no_compiler or base_image or tag):
        raise InputError("--cuda, --no-compiler, --base-image and --tag are for the image, and do not go with --nccl")
    if source and not nccl:
        raise InputError("--from goes with --nccl")
    if nccl:
        _build_nccl(python, source)
        return
    from faultbox.privacy.masking import for_reader
    from faultbox.runtimes.docker.image_build import build_image

    def show(line: str) -> None:
        print(for_reader(line), flush=True)

    name = build_image(show, cuda=cuda, compiler=not no_compiler, base=base_image, tag=tag, python=python)
    print(f"Built {printable(name)}")


def _build_nccl(python: str | None, source: str | None) -> None:
    from faultbox.gpu import nccl
    from faultbox.runtimes import host

    interpreter = host.describe(host.find_python(python))
    for number in (signal.SIGTERM, signal.SIGHUP):  # So that the compilers end too, and the cache is tidied.
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda number, frame: sys.exit(128 + number))
    try:
        with _progress() as progress:
            built = nccl.build(interpreter, source or os.environ.get(nccl.SOURCE_VARIABLE) or None, progress)
    except (InputError, HarnessError, Skip) as reason:
        raise InputError(f"NCCL was not built: {reason}") from None
    print(printable(f"NCCL {built.version} for simulated GPUs is in {built.library.parent}"))


@contextlib.contextmanager
def _progress() -> Iterator["BuildProgress"]:
    """In a terminal, a bar. Elsewhere, a line for each stage and each tenth of it."""
    from rich import progress as bars

    columns = bars.TextColumn("{task.description}"), bars.BarColumn(), bars.TaskProgressColumn()
    display = bars.Progress(*columns, bars.TimeElapsedColumn(), transient=True)
    task = display.add_task("Building NCCL", total=None)

    def draw(doing: str, done: int = 0, total: int = 0) -> None:
        display.update(task, description=doing, completed=done if total else None, total=total or None)

    def write(doing: str, done: int = 0, total: int = 0) -> None:
        if not total or done % max(1, total // 10) == 0:
            print(f"{doing}: {done} of {total} files" if total else doing, flush=True)

    with display if display.console.is_terminal else contextlib.nullcontext():
        yield draw if display.console.is_terminal else write
