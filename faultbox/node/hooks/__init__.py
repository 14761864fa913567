"""What loads into each Python process of a job. Every rank carries the same hooks, and none knows the culprit."""

from __future__ import annotations

import os

from ..messages import HookPlan
from ..protocol import AGENT_VARIABLE

_patched = False


def patch_on_import() -> None:
    """Wrap torch's calls as their modules load. The wrappers do nothing until the process has an agent."""
    global _patched
    if not _patched:
        from . import calls, children, saves

        _patched = True
        calls.patch_on_import()
        saves.patch_on_import()
        children.patch_on_import()


def install() -> None:
    """Join the job that this process's environment names, if there is one."""
    if AGENT_VARIABLE in os.environ:
        from . import link, rank

        patch_on_import()
        rank.start()
        if agent := link.connect():
            _patch_for_restarts(agent.plan)
            if agent.plan.temporary:  # Not under `watch`.
                from .overwritten import keep_what_is_overwritten

                keep_what_is_overwritten(agent.plan)


def _patch_for_restarts(plan: HookPlan) -> None:
    if plan.may_restart:
        from . import restart_race

        restart_race.patch_on_import()
    if plan.observes_state:
        from .state import patches

        patches.patch_on_import()
