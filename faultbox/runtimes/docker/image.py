"""What an image has, and what it must borrow from the host's environment."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

import msgspec

from faultbox.gpu.interpreter import Interpreter
from faultbox.node.protocol import PACKAGE_FOLDER
from faultbox.plumbing.errors import HarnessError, Skip
from faultbox.runtimes import host
from faultbox.runtimes.contract import Settings
from faultbox.runtimes.docker.engine import Engine, status, trying_to
from faultbox.runtimes.pipe.node_pipe import NoResident


@dataclass(frozen=True)
class Loan:
    """The host's packages, for an image with no torch."""

    scripts: str  # The host's console scripts, such as torchrun.
    mounted: tuple[str, ...]
    search_path: tuple[str, ...]  # The image's own packages come first.


@dataclass(frozen=True)
class Image:
    id: str
    interpreter: Interpreter
    loan: Loan | None = None


def default_name() -> str:
    return os.environ.get("FAULTBOX_IMAGE") or "faultbox:latest"


def minor_version(interpreter: Interpreter) -> str:
    return ".".join(interpreter.python.split(".")[:2])


def examine(engine: Engine, name: str | None, settings: Settings, probe: Callable[[Image], Interpreter]) -> Image:
    """The default image if `name` is None. `probe` runs a container of it. Raises Skip, with the remedy."""
    shown = name or default_name()
    python = host.find_python(settings.python)
    lender = host.describe(python)
    with trying_to(f"examine the image {shown}"):
        try:
            found = engine.inspect_image(shown)  # type: ignore[no-untyped-call]
        except OSError as error:
            if status(error) not in (HTTPStatus.NOT_FOUND, HTTPStatus.BAD_REQUEST):
                raise
            remedy = "pull or build it first" if name else "make it with `faultbox build`"
            raise Skip(f"Docker has no image {shown}; {remedy}") from None
    try:
        # Only a container can tell what an image has, and a dry run starts none.
        own = lender if settings.dry_run else probe(Image(found["Id"], lender))
    except NoResident as why:
        last_words = str(why).rpartition("\n")[2]
        raise Skip(f"the image {shown} cannot run python3, of Python 3.8 or later: {last_words}") from None
    except HarnessError as error:
        if "bind source path" in str(error):
            raise Skip(
                f"the Docker engine cannot see {PACKAGE_FOLDER}, as when faultbox itself runs in a container; "
                "use --runtime namespaces"
            ) from None
        raise
    python_wins = settings.python is not None and name is None
    if own.torch is not None and not python_wins:
        return Image(found["Id"], own.built_against(lender))

    if minor_version(lender) != minor_version(own):
        remedy = "install torch in the image" if name else f"run `faultbox build --python {python}`"
        raise Skip(
            f"the image {shown} has Python {minor_version(own)}, so it cannot borrow torch from {python}, "
            f"which is Python {minor_version(lender)}; {remedy}"
        )
    search_path = (*(() if python_wins else own.site_packages), *lender.site_packages)
    loan = Loan(str(Path(python).parent), lender.site_packages, search_path)
    return Image(found["Id"], msgspec.structs.replace(lender, python=own.python, libc=own.libc), loan)
