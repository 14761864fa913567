"""Find this machine's Docker engine, and put its failures into words."""

import contextlib
import hashlib
import json
import os
import socket
from collections.abc import Iterator
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from faultbox.plumbing.errors import HarnessError, InputError
from faultbox.runtimes.pool import AT_ONCE

if TYPE_CHECKING:
    from docker import APIClient

Engine: TypeAlias = "APIClient"

_DEFAULT_ADDRESS = "unix:///var/run/docker.sock"
_OLDEST_API = (1, 41)
_GREETING_PATIENCE, _PATIENCE = 5, 120


def address() -> str:
    """Where the `docker` command would go."""
    if host := os.environ.get("DOCKER_HOST"):
        return host
    settings = Path(os.environ.get("DOCKER_CONFIG") or "~/.docker").expanduser()
    context = os.environ.get("DOCKER_CONTEXT")
    with contextlib.suppress(OSError, ValueError, KeyError):
        context = context or json.loads((settings / "config.json").read_bytes())["currentContext"]
    if not context or context == "default":
        return _DEFAULT_ADDRESS
    try:
        file = settings / "contexts" / "meta" / hashlib.sha256(context.encode()).hexdigest() / "meta.json"
        return str(json.loads(file.read_bytes())["Endpoints"]["docker"]["Host"])
    except (OSError, ValueError, KeyError):
        raise InputError(f"there is no Docker context {context!r}; choose one with `docker context use`") from None


def connect() -> Engine:
    """Raises InputError, with the remedy."""
    where = address()
    if not where.startswith("unix://"):
        raise InputError(
            f"the Docker engine at {where} is not on a local socket, and a remote one cannot mount this machine's "
            "files; set DOCKER_HOST to a unix:// socket, or choose another --runtime"
        )
    try:
        with socket.socket(socket.AF_UNIX) as knock:
            knock.settimeout(_GREETING_PATIENCE)
            knock.connect("/" + where.removeprefix("unix://").lstrip("/"))
    except PermissionError:
        raise _no_engine(where, "permission denied", "join the group `docker`") from None
    except OSError as error:
        raise _no_engine(where, error.strerror or str(error)) from None

    import docker

    try:
        engine = docker.APIClient(where, version="auto", timeout=_GREETING_PATIENCE, max_pool_size=AT_ONCE)
    except docker.errors.DockerException:
        raise _no_engine(where, "what listens there gives no version") from None
    if tuple(map(int, engine.api_version.split("."))) < _OLDEST_API:
        raise InputError(f"the Docker engine at {where} is older than 20.10; upgrade it, or choose another --runtime")
    engine.timeout = _PATIENCE
    return engine


def _no_engine(where: str, reason: str, remedy: str = "start one or set DOCKER_HOST") -> InputError:
    return InputError(f"no Docker engine answers at {where} ({reason}); {remedy}, or choose another --runtime")


def status(error: OSError) -> int | None:
    """The SDK's errors are OSErrors, and those that the engine itself sent have an HTTP status."""
    return getattr(error, "status_code", None)


def explanation(error: OSError) -> str:
    return str(getattr(error, "explanation", None) or "the engine no longer answers")


@contextlib.contextmanager
def trying_to(goal: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HarnessError(f"Docker could not {goal}: {explanation(error)}") from error


def remove_container(engine: Engine, container: str) -> None:
    """Returns once it has gone, also if it was already removing itself."""
    try:
        try:
            engine.remove_container(container, force=True, v=True)
        except OSError as error:
            if status(error) != HTTPStatus.CONFLICT:
                raise
            engine.wait(container, timeout=_PATIENCE, condition="removed")
    except OSError as error:
        if status(error) != HTTPStatus.NOT_FOUND:
            raise
