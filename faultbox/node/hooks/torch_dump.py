"""Where torch writes a rank's flight-recorder dump at a timeout. The job has the first say."""

from __future__ import annotations

import os
import sys

from .. import torch_releases
from ..collect.traces import TORCH_DUMP, version_of_file
from ..messages import TorchDumpsTo
from .link import Link


class TorchDump:
    def __init__(self, agent: Link, rank: int) -> None:
        self._agent, self._rank = agent, rank
        self.prefix = ""

    def locate(self) -> None:
        """Once the job has had its chance to choose. torch's own default would outlive the job."""
        names = torch_releases.dump_variables(sys.modules["torch"].__version__)
        if not any(name in os.environ for name in names):
            os.environ[names[0]] = os.path.join(self._agent.plan.folder, TORCH_DUMP)
        prefix = next(os.environ[name] for name in names if name in os.environ)
        if prefix != self.prefix:
            self.prefix, path = prefix, os.path.abspath(f"{prefix}{self._rank}")
            self._agent.channel.send(TorchDumpsTo(path, version_of_file(path)))
