"""Have a job's programs load the library of runtimes/path_keeper.c."""

from __future__ import annotations

import ctypes
from typing import Mapping

from .protocol import STARTUP_FOLDER

PATH_KEEPER = "faultbox_path_keeper.so"


def keeping_the_path(environment: Mapping[str, str], library: object) -> dict[str, str]:
    """The same environment if there is no library, or if every program would complain that it cannot load it."""
    if not library or set(str(library)) & set(" :"):
        return dict(environment)
    try:
        ctypes.CDLL(str(library))  # A node may have another processor than the one that it was built for.
    except OSError:
        return dict(environment)
    preloaded = ":".join(filter(None, [environment.get("LD_PRELOAD"), str(library)]))
    return {**environment, "LD_PRELOAD": preloaded, "FAULTBOX_STARTUP": STARTUP_FOLDER}
