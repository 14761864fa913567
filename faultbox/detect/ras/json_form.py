"""The JSON form of a RAS report, which `ncclras -f json` prints from NCCL 2.28 on. It lists every rank."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

import msgspec
from msgspec import Struct

from faultbox.detect.ras.report import ERRORS, Complaint, Level, RasProcess, RasReport
from faultbox.model.findings import Quote
from faultbox.plumbing.grouping import grouped
from faultbox.plumbing.text import numbered, printable


class _RankStatus(Struct):
    init_state: int = 0
    async_error: int = 0
    unresponsive: bool = False  # A missing rank that did answer has only left the communicator.
    considered_dead: bool = False


class _Rank(Struct):
    rank: int
    host: str = ""
    pid: int = -1
    status: _RankStatus = msgspec.field(default_factory=_RankStatus)
    collective_counts: dict[str, int] = {}

    @property
    def process(self) -> RasProcess:
        return RasProcess(printable(self.host), self.pid) if self.pid >= 0 else RasProcess.known_only_as(self.rank)


class _Communicator(Struct):
    size: int
    hash: str = ""
    secondary_hash: str = ""
    ranks: list[_Rank] = []
    missing_ranks: list[_Rank] = []


class _RasDocument(Struct):
    communicators: list[_Communicator]
    timestamp: str = ""


def read_json_form(file: str, text: str) -> RasReport:
    """`text` starts with the document, and anything may follow it."""
    try:
        document = msgspec.convert(json.JSONDecoder().raw_decode(text)[0], _RasDocument, strict=False)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        return RasReport(file, damage=f"not a usable RAS report: {error}")
    report = RasReport(file)
    with contextlib.suppress(ValueError):
        report.taken_at = datetime.fromisoformat(document.timestamp).replace(tzinfo=None)
    everyone = {rank.process for one in document.communicators for rank in (*one.ranks, *one.missing_ranks)}
    least = max([sum(bool(process.address) for process in everyone), *(one.size for one in document.communicators)])
    for communicator in document.communicators:
        if communicator.size == least:
            report.world_size = least
            report.ranks |= {rank.process: rank.rank for rank in (*communicator.ranks, *communicator.missing_ranks)}
        for rank in communicator.missing_ranks:
            state = "considered dead" if rank.status.considered_dead else rank.status.unresponsive and "unresponsive"
            if state and (rank.pid >= 0 or communicator.size == least):
                report.silent[rank.process] = _quote(file, communicator, [rank], state)
        report.complaints += _complaints(file, communicator)
        for op in dict.fromkeys(op for rank in communicator.ranks for op in rank.collective_counts):
            if len(levels := list(_levels(file, communicator, op))) > 1:
                report.levels[communicator.hash + communicator.secondary_hash, op] = levels
    return report


def _complaints(file: str, communicator: _Communicator) -> Iterator[Complaint]:
    alike: dict[tuple[str, bool], list[_Rank]] = defaultdict(list)
    for rank in communicator.ranks:
        for code, in_init in (rank.status.init_state, True), (rank.status.async_error, False):
            if code in ERRORS:
                alike[ERRORS[code], in_init].append(rank)
    for (error, in_init), ranks in alike.items():
        quote = _quote(file, communicator, ranks, f"reported {error}")
        yield Complaint(error, in_init, len(ranks), [rank.process for rank in ranks], quote)


def _levels(file: str, communicator: _Communicator, op: str) -> Iterator[Level]:
    for count, ranks in grouped((rank.collective_counts.get(op, 0), rank) for rank in communicator.ranks).items():
        quote = _quote(file, communicator, ranks, f"{op} {count}")
        yield Level(count, len(ranks), [rank.process for rank in ranks], quote)


def _quote(file: str, communicator: _Communicator, ranks: Sequence[_Rank], what: str) -> Quote:
    who = numbered("rank", (rank.rank for rank in ranks))[:100]
    return Quote(file, 0, printable(f"{who} of communicator {communicator.hash}: {what}")[:300])
