"""Open a report: diagnose it, and keep its text for the clues that a finding does not carry."""

import codecs
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from faultbox import detect
from faultbox.detect.events.matching import find_events
from faultbox.detect.fates import Fates
from faultbox.detect.inputs import STDIN, gather
from faultbox.detect.records.exports import NotALog
from faultbox.detect.records.plain_text import plain_text
from faultbox.detect.requeues import by_requeue
from faultbox.detect.timelines.job_log import JobLog, read_log, words_to_keep
from faultbox.detect.timelines.log import Log
from faultbox.detect.timelines.writers import Writer
from faultbox.model.evidence import Node
from faultbox.model.findings import Diagnosis
from faultbox.plumbing.compressed import open_plain
from faultbox.plumbing.errors import InputError
from faultbox.privacy.recogniser import mentions_in
from faultbox.privacy.search import Mention

MAX_LOGS = 32  # Of a folder. Every rank's log tells the same about the job.

# Of a large log, only the start, the end and the lines around these are kept.
_KEYWORDS = frozenset({"nccl version", "set by environment", "nranks", "(local_rank: ", "world_size", "error:"})


@dataclass(frozen=True)
class Source:
    diagnosis: Diagnosis
    logs: list[Log]
    nodes: list[Node]  # Only evidence that faultbox collected has these.
    private: list[Mention]  # From every line of every log, also those that `logs` leaves out.
    last_launch: dict[Log, int]  # The place, in a log's order, of the first line after the launch before it.

    def find(self, pattern: str, *, raw: bool = False, earlier: bool = False) -> Iterator[tuple[re.Match[str], int]]:
        """Each match in the last launch, or else in the `earlier` ones, with its line if the report is one file.

        `raw` keeps the prefixes that name ranks and hosts.
        """
        compiled = re.compile(pattern, re.MULTILINE | re.ASCII)
        for log in self.logs:
            if raw:
                found = ((match, line) for line in log.in_order for match in compiled.finditer(line.raw))
            else:
                found = ((match, log.line_at(match.start())) for match in compiled.finditer(log.text))
            for match, line in found:
                if (line.order < self.last_launch[log]) == earlier:
                    yield match, line.number if len(self.logs) == 1 else 0


def open_report(path: Path, rules: detect.RuleSet) -> Source:
    """A file, a folder or an archive. `Path("-")` is standard input."""
    if path != STDIN and not path.is_fifo():
        return _open(path, rules)
    name = "<stdin>" if path == STDIN else str(path)
    with tempfile.TemporaryDirectory(prefix="faultbox-") as scratch:
        copy = Path(scratch, "report")  # It is read twice, which a pipe does not allow.
        with sys.stdin.buffer if path == STDIN else path.open("rb") as pipe, copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        try:
            source = _open(copy, rules)
        except InputError as error:
            raise InputError(str(error).replace(copy.as_posix(), name)) from None
    for finding in source.diagnosis.findings:
        finding.evidence = [replace(quote, file=name) for quote in finding.evidence]
    return source


def _open(path: Path, rules: detect.RuleSet) -> Source:
    diagnosis = detect.diagnose([path], rules)
    logs, private = [], []
    with ExitStack() as cleanup:
        inputs = gather([path], cleanup)
        latest = by_requeue(inputs)[-1]
        for file in latest.logs[:MAX_LOGS]:
            # The diagnosis has already listed the files that cannot be read.
            with suppress(NotALog, OSError), open_plain(file) as stream:
                logs.append(read_log(plain_text(stream), inputs.label(file), words_to_keep(_KEYWORDS | rules.keywords)))
        for file in (*inputs.logs, *inputs.nodes, *inputs.pods):
            with suppress(NotALog, OSError), open_plain(file) as stream:
                private += mentions_in(codecs.iterdecode(plain_text(stream), "utf-8", "replace"))
    private += [Mention("host", host) for finding in diagnosis.findings for host in finding.hosts]
    return Source(
        diagnosis, logs, list(latest.nodes.values()), private, {log: _last_launch(log, rules) for log in logs}
    )


def _last_launch(log: Log, rules: detect.RuleSet) -> int:
    """It counts from the failure before it, since a command line and settings come before any sign of a start."""
    job = JobLog(log, Writer(), None)
    start = Fates(job, find_events(job, rules)).launches[-1]
    earlier = [mark for mark in log.marks("fails", "quotes", "restarts") if mark.position < start]
    last = max(earlier, key=lambda mark: mark.position, default=None)
    return last.line.order + 1 if last and last not in log.marks("restarts") else 0  # A restart keeps the settings.
