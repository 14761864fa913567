"""Which of a job's forward passes its next step learns from.

Others check a shape, validate with gradients on, or warm a compiler up before the checkpoint is loaded. They come with
a start of the job and not with a step, so the same step of the control run has none of them.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import Any

from ...protocol import RankFingerprint


@dataclass
class ForwardPass:
    model: Any  # The outermost module.
    inputs: list[Any]
    buffers: RankFingerprint  # As it found them.
    backward: int  # How many backward passes had come before it.
    versions: list[int]  # Of the trained parameters. Loading raises them.
    is_idle: bool = False

    def follow(self, output: Any) -> None:
        """It is idle until a gradient reaches its output. One whose output cannot be followed counts."""
        torch = sys.modules["torch"]
        for tensor in filter(torch.is_tensor, torch.utils._pytree.tree_leaves(output)):
            if tensor.grad_fn is not None:
                self.is_idle = True
                tensor.register_hook(lambda _: setattr(self, "is_idle", False))


def learnt_from(passes: list[ForwardPass]) -> list[ForwardPass]:
    used = [one for one in passes if not one.is_idle] or passes
    return [one for one in used if one.versions == used[-1].versions]


def last_inputs(passes: list[ForwardPass]) -> list[Any]:
    """Those that led to the last backward pass."""
    fed = [one for one in passes if one.inputs]
    return [tensor for one in fed if one.backward == fed[-1].backward for tensor in one.inputs]
