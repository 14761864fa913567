"""Everything that is known of one report, for recipes to draw on."""

from faultbox.model.findings import Finding
from faultbox.model.kinds import BETWEEN_RANKS, WAITS, kind_named
from faultbox.node.protocol import OPS
from faultbox.reproduce.answer import ReportFact
from faultbox.reproduce.clues import Clue, Clues
from faultbox.reproduce.layout import estimate
from faultbox.reproduce.packages import requirement
from faultbox.reproduce.report_text import Source
from faultbox.reproduce.vetting import Vetting

_TELLS_OF_A_HANG = r"(?i)\b(?:h[au]ng(?:s|ing)?|stuck|freez\w+|frozen?|deadlock\w*|never (?:returns|finishes|ends))\b"


class Unreproducible(Exception):
    """No fault can cause what the report shows. The message says why."""


class ReportedCase:
    def __init__(self, source: Source, *, installs: bool = False) -> None:
        """A report with no log may still tell of a hang. If it does not, its cause is of no kind."""
        self.has_a_log, self.installs = bool(source.diagnosis.causes), installs
        told = Finding(kind="collective-timeout" if any(source.find(_TELLS_OF_A_HANG)) else "")
        cause, *self.other_causes = source.diagnosis.causes or [told]
        self.cause = cause
        self.clues = Clues(source)
        self.privacy = Vetting(source)
        self.estimate = estimate(source, self.clues)
        self.variables, self.variables_left_out = self.privacy.variables()
        self.interface = self.privacy.interface(self.clues)
        self.packages = dict(self.clues.versions)
        importer = self._importer()
        for package in filter(None, [importer, self._missing_from]):
            if self.privacy.allows_identifier(package) and (version := self.clues.version_of(package)):
                self.packages[package] = version
        # The package that made the import is as often the reporter's own, whose name a stranger may have on the index.
        wanted = self.packages.keys() - {"nccl"} - ({importer} - {self._missing_from, *self.clues.versions})
        self.requirements = sorted(requirement(name, self.packages[name].value) for name in wanted)
        self._line = cause.evidence[0].line if cause.evidence and len(source.logs) == 1 else 0

    @property
    def shows_only_victims(self) -> bool:
        return kind_named(self.cause.kind).nature in (*WAITS, "lost a peer")

    def is_shown_by(self, finding: Finding) -> bool:
        if self.has_a_log or not self.cause.kind:
            return finding.kind == self.cause.kind
        return finding.role != "warning" and kind_named(finding.kind).nature in (*WAITS, *BETWEEN_RANKS)

    @property
    def _missing_from(self) -> str:
        return str(self.cause.facts.get("module", "")).partition(".")[0]

    def has_really(self, module: str) -> bool:
        """Whether the reporter's own release of this module will be installed."""
        return self.installs and module.partition(".")[0] in self.packages

    def text(self, fact: str) -> Clue[str] | None:
        """A fact of the finding, as the report spelled it. Ask `privacy` before it goes into a scenario."""
        return Clue(str(self.cause.facts[fact]), self._line) if fact in self.cause.facts else None

    def number(self, fact: str) -> Clue[int] | None:
        value = self.cause.facts.get(fact)
        return Clue(value, self._line) if isinstance(value, int) and value >= 0 else None

    def quotes(self, *words: str) -> bool:
        """Whether the lines that the finding rests on hold one of these."""
        return any(word.lower() in quote.text.lower() for quote in self.cause.evidence for word in words)

    def readings(self) -> list[ReportFact]:
        clues, op = self.clues, self.text("op")
        found: dict[str, Clue[int] | Clue[str] | None] = {
            "launcher": clues.launcher,
            "nodes": clues.nodes,
            "ranks per node": clues.ranks_per_node,
            "world size": clues.world_size,
            "backend": clues.backend,
            "port": self.number("port") or clues.port,
            "interface": self.interface,
            "op": op if op and op.value in OPS else None,
            "sequence number": self.number("sequence"),
            **{f"{package} version": clue for package, clue in self.packages.items()},
            **self.variables,
        }
        return [ReportFact(name, clue.value, clue.line) for name, clue in found.items() if clue]

    def _importer(self) -> str | None:
        """The installed package whose import failed: that of the last frame before the error."""
        frame = r"(?:site|dist)-packages[/\\](\w{1,64})[/\\](?:(?!-packages).){0,600}?(?:Import|ModuleNotFound)Error: "
        clue = next(self.clues.all(f"(?s){frame}"), None) if "module" in self.cause.facts else None
        return clue.value if clue and self.privacy.allows_identifier(clue.value) else None
