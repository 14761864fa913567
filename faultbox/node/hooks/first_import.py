"""Notice a job that would not start warm as it does cold."""

from __future__ import annotations

import builtins
import os
import re
import threading
from typing import Any

from ..messages import VariableSetEarly
from . import link


def compare_variables() -> None:
    """When the job first imports torch, a fresh process would read its variables. Say if they have changed by then."""
    agent, at_start, plain_import = link.connect(), dict(os.environ), builtins.__import__

    def importing(name: str, *arguments: Any, **keywords: Any) -> Any:
        if agent is not None and name.partition(".")[0] == "torch" and builtins.__import__ is importing:
            builtins.__import__ = plain_import
            changed = {variable for variable, _ in at_start.items() ^ os.environ.items()}
            if read := sorted(filter(re.compile(agent.plan.read_at_import).fullmatch, changed)):
                agent.channel.send(VariableSetEarly(os.getpid(), read[0]))
                threading.Event().wait()
        return plain_import(name, *arguments, **keywords)

    builtins.__import__ = importing
