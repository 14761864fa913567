"""What a detector reports: the vocabulary that detectors and scenarios share."""

from typing import Any, Literal

from msgspec import Struct

Role = Literal["cause", "consequence", "warning"]
Confidence = Literal["high", "medium", "low"]
CONFIDENCE_ORDER: tuple[Confidence, ...] = ("low", "medium", "high")


class Quote(Struct, frozen=True):
    """A line of evidence. `line` counts from 1, and is 0 in a file that has no lines, such as a pickle."""

    file: str = ""
    line: int = 0
    text: str = ""


class Finding(Struct, kw_only=True):
    """One thing that went wrong. `ranks`, `nodes` and `hosts` hold culprits only, never victims."""

    kind: str
    role: Role = "cause"
    confidence: Confidence = "medium"
    rule: str = ""
    ranks: list[int] = []
    nodes: list[int] = []
    hosts: list[str] = []
    waiting_ranks: list[int] = []
    facts: dict[str, Any] = {}
    evidence: list[Quote] = []
    summary: str = ""
    advice: str = ""
    because: str = ""  # Why it has its role.
    # Of a cause that names no culprit: the ranks that reported nothing, and the evidence that would name one.
    silent_ranks: list[int] = []
    to_settle: str = ""


class Account(Struct, kw_only=True):
    """What became of one process of a launch, or of several that fared alike, and what that follows from."""

    launch: int  # Counts from 1.
    who: str
    ranks: list[int] = []
    record: str
    kind: str | None = None  # Of its failure, if it had one.
    role: Role | None = None
    follows: int | None = None  # The index of another account, which comes before it.
    link: str = ""  # Why it follows from that one, or from none.


class Diagnosis(Struct, kw_only=True):
    """Findings with the likeliest cause first. `problems` names the files that could not be read."""

    version: int = 1
    status: Literal["healthy", "diagnosed", "inconclusive"]
    findings: list[Finding] = []
    problems: list[str] = []
    explanation: list[Account] = []  # The last launch first, and each cause before what follows from it.

    @property
    def causes(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.role == "cause"]
