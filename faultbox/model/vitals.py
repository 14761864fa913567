"""What "hung" means, for `run` and for `watch`. They differ only in the signs that they see, and in their patience."""

import math
from dataclasses import dataclass


@dataclass
class Vitals:
    """When a job last showed each sign of life, by a monotonic clock."""

    progress_at: float = 0  # It got further, as by a collective or an optimizer step.
    active_at: float = 0  # It did anything at all, if only use the CPU outside a wait for its peers.

    def note_progress(self, at: float) -> None:
        self.progress_at, self.active_at = at, max(at, self.active_at)

    def is_hung(self, now: float, patience: float, if_active: float = math.inf) -> bool:
        """It has done nothing for `patience` seconds, or has got no further for `if_active`."""
        return now - self.active_at > patience or now - self.progress_at > if_active
