"""What an image has, and what it must borrow from the host's environment."""

import contextlib
import os
import secrets
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any

import msgspec

from faultbox.gpu.interpreter import Interpreter
from faultbox.node.protocol import PACKAGE_FOLDER
from faultbox.plumbing.errors import Skip
from faultbox.runtimes import host
from faultbox.runtimes.contract import Settings
from faultbox.runtimes.docker.engine import Engine, explanation, remove_container, status, trying_to
from faultbox.runtimes.docker.leftovers import RUN, Labels

PYTHON = "python3"


@dataclass(frozen=True)
class Loan:
    """The host's packages, for an image with no torch."""

    scripts: str  # The host's console scripts, such as torchrun.
    mounted: tuple[str, ...]
    search_path: tuple[str, ...]  # The image's own packages come first.


@dataclass(frozen=True)
class Image:
    id: str
    variables: tuple[tuple[str, str], ...]  # Its own ENV.
    interpreter: Interpreter
    loan: Loan | None = None


def default_name() -> str:
    return os.environ.get("FAULTBOX_IMAGE") or "faultbox:latest"


def minor_version(interpreter: Interpreter) -> str:
    return ".".join(interpreter.python.split(".")[:2])


def read_only(source: str | Path, target: str | None = None) -> dict[str, Any]:
    return {"Type": "bind", "Source": str(source), "Target": target or str(source), "ReadOnly": True}


def examine(engine: Engine, labels: Labels, name: str | None, settings: Settings) -> Image:
    """The default image if `name` is None. Raises Skip, with the remedy."""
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
        # Only a container can tell what an image has, and a dry run starts none.
        own = lender if settings.dry_run else _describe(engine, labels, found["Id"], shown)
    assignments = (found.get("Config") or {}).get("Env") or ()
    variables = tuple(assignment.partition("=")[::2] for assignment in assignments)
    python_wins = settings.python is not None and name is None
    if own.torch is not None and not python_wins:
        return Image(found["Id"], variables, own.built_against(lender))

    if minor_version(lender) != minor_version(own):
        remedy = "install torch in the image" if name else f"run `faultbox build --python {python}`"
        raise Skip(
            f"the image {shown} has Python {minor_version(own)}, so it cannot borrow torch from {python}, "
            f"which is Python {minor_version(lender)}; {remedy}"
        )
    search_path = (*(() if python_wins else own.site_packages), *lender.site_packages)
    loan = Loan(str(Path(python).parent), lender.site_packages, search_path)
    return Image(found["Id"], variables, msgspec.structs.replace(lender, python=own.python, libc=own.libc), loan)


def _describe(engine: Engine, labels: Labels, image: str, shown: str) -> Interpreter:
    """Run node/describe.py in the image, which also shows that the engine can mount this machine's files."""
    name = f"{labels[RUN]}-probe-{secrets.token_hex(3)}"
    settings: dict[str, Any] = {
        "mounts": [read_only(PACKAGE_FOLDER)],
        "network_mode": "none",
        "security_opt": ["label=disable"],
        "log_config": {"type": "json-file"},
    }
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(remove_container, engine, name)
        try:
            engine.create_container(
                image,
                name=name,
                entrypoint=[PYTHON, f"{PACKAGE_FOLDER}/describe.py"],
                user="0",
                labels=dict(labels),
                network_disabled=True,
                use_config_proxy=False,
                host_config=engine.create_host_config(**settings),
            )
            engine.start(name)
        except OSError as error:
            if status(error) is None:
                raise
            if "bind source path" in explanation(error):
                raise Skip(
                    f"the Docker engine cannot see {PACKAGE_FOLDER}, as when faultbox itself runs in a container; "
                    "use --runtime namespaces"
                ) from None
            raise Skip(f"the image {shown} cannot run {PYTHON}: {explanation(error)}") from None
        engine.wait(name, timeout=engine.timeout)
        last_line = engine.logs(name).strip().rpartition(b"\n")[2]
    try:
        return msgspec.json.decode(last_line, type=Interpreter)
    except msgspec.DecodeError:
        raise Skip(f"the image {shown} needs Python 3.8 or later: {last_line.decode(errors='replace')}") from None
