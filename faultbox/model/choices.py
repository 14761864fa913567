"""The values of the options that the command line and the Python API share."""

from typing import Literal

CollectivesChoice = Literal["nccl", "stand-in"]
MatchMode = Literal["all", "kind", "culprit"]
EvidenceShown = Literal["all", "logs", "merged-log"]
