"""Put back a lasting checkpoint that the job opened for writing, and so emptied, but did not live to finish."""

from __future__ import annotations

import contextlib
import glob
import hashlib
import os
import secrets
import shutil
import sys
import zipfile
from typing import Any

from ..lasting import outlives_the_run, written_whole
from ..messages import HookPlan

_EARLIER = ".faultbox-earlier-"
_ZIP, _PICKLE, _END_OF_PICKLE = b"PK\x03\x04", b"\x80", b"."
_OLD_TORCH = b"\x80\x02\x8a\x0a"  # Several pickles and then raw data, so nothing marks its end.


def keep_what_is_overwritten(plan: HookPlan) -> None:
    """From now on, this process copies such a file into its node's folder just before it empties it."""

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and arguments[2] & os.O_TRUNC and not isinstance(arguments[0], int):
            path = os.path.realpath(os.fsdecode(arguments[0]))
            with contextlib.suppress(FileNotFoundError, PermissionError):  # The job's own `open` will say so.
                if os.path.isfile(path) and outlives_the_run(path, plan.temporary, plan.overlays):
                    _keep(path, plan.folder)

    sys.addaudithook(hear)


def put_back_what_was_cut(node_folder: str) -> None:
    """Once the node's processes have ended, so that a restarted job meets the cut file as it would in production."""
    for copy in glob.glob(os.path.join(glob.escape(node_folder), f"{_EARLIER}*.copy")):
        with contextlib.suppress(OSError):  # The job has removed the file.
            path = os.readlink(copy[: -len(".copy")])
            if _is_cut(path):
                with written_whole(path, node_folder) as draft:
                    shutil.copyfile(copy, draft)


def _keep(path: str, node_folder: str) -> None:
    with open(path, "rb") as file:
        if not file.read(len(_ZIP)).startswith((_ZIP, _PICKLE)) or _is_cut(path):
            return
    link = os.path.join(node_folder, _EARLIER + hashlib.sha256(os.fsencode(path)).hexdigest())
    with contextlib.suppress(FileExistsError):
        os.symlink(path, link)
    draft = shutil.copyfile(path, f"{link}.{secrets.token_hex(6)}")  # If that fails, so does the job's `open`.
    os.replace(draft, f"{link}.copy")


def _is_cut(path: str) -> bool:
    with open(path, "rb") as file:
        start = file.read(len(_ZIP))
        if start == _ZIP:
            return not zipfile.is_zipfile(file)
        if start.startswith(_PICKLE) and start != _OLD_TORCH:
            file.seek(-1, os.SEEK_END)
            return file.read() != _END_OF_PICKLE
        return not start
