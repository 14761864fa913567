"""Build an image from a shipped Dockerfile."""

import contextlib
import os
from collections.abc import Callable

from faultbox.plumbing import shipped_files
from faultbox.plumbing.errors import HarnessError
from faultbox.runtimes import host
from faultbox.runtimes.docker.engine import connect, trying_to
from faultbox.runtimes.docker.image import default_name, minor_version


def build_image(
    show: Callable[[str], None], *, cuda: bool, compiler: bool, base: str | None, tag: str | None, python: str | None
) -> str:
    """Returns the image's name. `show` gets each line of progress."""
    interpreter = host.describe(host.find_python(python))
    base = base or os.environ.get("FAULTBOX_BASE_IMAGE") or f"python:{minor_version(interpreter)}-slim"
    tag = tag or default_name()
    arguments = {"BASE_IMAGE": base} | ({} if compiler or cuda else {"COMPILER": "no"})
    if cuda and interpreter.torch:
        arguments["TORCH"] = f"torch=={interpreter.torch.partition('+')[0]}"
        if (variant := interpreter.torch_variant or "").startswith("cu"):  # PyPI's may need a newer driver.
            arguments["TORCH"] += f"+{variant}"
            arguments["PIP_EXTRA_INDEX_URL"] = f"https://download.pytorch.org/whl/{variant}"
    with contextlib.closing(connect()) as engine, trying_to(f"build {tag}"):
        events = engine.build(
            path=str(shipped_files.folder("containers")),
            dockerfile="cuda.Dockerfile" if cuda else "Dockerfile",
            tag=tag,
            buildargs=arguments,
            forcerm=True,
            decode=True,
        )
        for event in events:
            if "error" in event:
                raise HarnessError(
                    f"could not build {tag} on {base}: {event['error'].strip()}\n"
                    "The base must be here or pullable, with python3 and libstdc++; --base-image names another. "
                    "If it cannot reach its packages, --no-compiler installs none."
                )
            if "stream" in event:
                for line in filter(str.strip, event["stream"].splitlines()):
                    show(line)
            elif "status" in event and not event.get("progress"):  # One line for each stage of a pull.
                show(": ".join(filter(None, (event.get("id"), event["status"]))))
    return tag
