"""Tell the user where the simulation has done something in another way than a GPU would."""

from __future__ import annotations

import functools
import os
import sys

from ..hooks import link


def note(text: str) -> None:
    """Once in each process. Under `run` it goes to the result, and stays out of the evidence."""
    _note_in(os.getpid(), text)


@functools.lru_cache(maxsize=None)
def _note_in(pid: int, text: str) -> None:
    if link.connect() is None:
        print(f"faultbox: {text}", file=sys.stderr)
    link.report("simulation-note", text=text)
