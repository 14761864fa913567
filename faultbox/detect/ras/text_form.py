"""The text form of a RAS report. Its lines come with their prefixes removed and their spaces made single."""

import re
from collections.abc import Iterable

from faultbox.detect.ras.report import Complaint, Level, RasProcess, RasReport
from faultbox.model.findings import Quote

_TOTALS = re.compile(r"(?:\d+ ){1,3}(?P<processes>\d{1,9}) (?P<gpus>\d{1,9})")
_GROUP = re.compile(r"(?P<group>\d+) \d+ \d+ [\d-]+ (?P<in_each>\d{1,9}) (?P<in_all>\d{1,9}) [A-Z]+ [A-Z,]+")
_HEADING = re.compile(r"(?:#(?P<group>\d+)-\d+ \(\w+\) )?(?P<title>INCOMPLETE|DEAD|ERROR|MISMATCH|TIMEOUT)")
_SILENT = re.compile(r"(?:Missing communicator data from )?(?P<size>\d{1,9}) job process")
_MISSING = re.compile(r"The missing ranks?: (?P<ranks>[\d,]+)")  # Before 2.26, with no word of their processes.
_PROCESS = re.compile(r"Process (?P<pid>\d{1,9}) on node (?P<address>\S+) managing")
_DIFFERENCE = re.compile(r"Communicator ranks have different (?:(?P<op>\w+) operation counts|status)")
_SOME_RANKS = r"(?:(?P<size>\d{1,9}) ranks|Rank \d+) "
_COUNT = re.compile(_SOME_RANKS + r"ha(?:s|ve) (?:launched up to operation (?P<count>\d{1,19})|not launched any)")
_COMPLAINT = re.compile(_SOME_RANKS + r"reported (?P<error>[\w ]*\w)")
_RANK = re.compile(r"Rank (?P<rank>\d{1,7}) [\w ]*-- (?:.* process (?P<pid>\d{1,9}) on node (?P<address>\S+))?")


def read_text_form(file: str, lines: Iterable[tuple[str, Quote]]) -> RasReport:
    reader = _Reader(RasReport(file))
    for text, quote in lines:
        reader.take(text, quote)
    return reader.finish()


class _Reader:
    def __init__(self, report: RasReport) -> None:
        self._report = report
        self._previous = self._heading = self._title = ""
        self._totals: set[int] = set()  # The job's processes, and its GPUs.
        self._sizes: list[int] = []  # Of each group's communicators, the largest first.
        self._world_groups: set[str] = set()
        self._is_world = self._in_init = False
        self._levels: list[Level] | None = None
        self._named: list[RasProcess] = []  # Where the ranks that are listed next belong.
        self._bare_ranks: dict[int, Quote] = {}  # Silent, and with no process given.

    def take(self, text: str, quote: Quote) -> None:
        if self._previous.endswith("(total)") and (totals := _TOTALS.fullmatch(text)):
            self._totals = {int(totals["processes"]), int(totals["gpus"])}
        elif group := _GROUP.fullmatch(text):
            self._take_group(group["group"], int(group["in_each"]), int(group["in_all"]))
        elif heading := _HEADING.fullmatch(text):
            self._heading, self._title, self._levels, self._named = text, heading["title"], None, []
            self._is_world = heading["group"] in self._world_groups
        elif self._title in ("INCOMPLETE", "DEAD"):
            self._take_silence(text, quote)
        elif self._title == "ERROR":
            self._take_error(text, quote)
        elif self._title == "MISMATCH":
            self._take_count(text, quote)
        if (named := _RANK.match(text)) and (process := self._process(named)):
            self._named.append(process)
        self._previous = text

    def finish(self) -> RasReport:
        report = self._report
        strangers = [process for process in report.silent if process not in report.ranks]
        if len(strangers) == len(self._bare_ranks) == 1:
            report.ranks[strangers[0]] = next(iter(self._bare_ranks))
        else:
            for rank, quote in self._bare_ranks.items():
                process = RasProcess.known_only_as(rank)
                report.ranks[process], report.silent[process] = rank, quote
        if sum(size for size, _ in report.unnamed) <= len(report.silent):
            report.unnamed = []
        return report

    def _take_group(self, group: str, in_each: int, in_all: int) -> None:
        """`in_all` leaves out the ranks that did not answer."""
        self._sizes.append(in_each)
        if in_each == self._sizes[0] and (in_each in self._totals if self._totals else in_all <= in_each):
            self._world_groups.add(group)
            self._report.world_size = in_each

    def _take_silence(self, text: str, quote: Quote) -> None:
        if silent := _SILENT.match(text):
            self._report.unnamed.append((int(silent["size"]), quote))
        elif listed := _PROCESS.match(text):
            self._report.silent[RasProcess(listed["address"], int(listed["pid"]))] = quote
        elif (missing := _MISSING.match(text)) and self._is_world:
            self._bare_ranks |= dict.fromkeys(map(int, re.findall(r"\d{1,7}", missing["ranks"])), quote)
        elif (named := _RANK.match(text)) and (process := self._process(named)):
            self._report.silent[process] = quote

    def _take_error(self, text: str, quote: Quote) -> None:
        if text.startswith(("Initialization error", "Asynchronous error")):
            self._in_init = text.startswith("Initialization")
        elif said := _COMPLAINT.match(text):
            self._named = []
            complaint = Complaint(said["error"], self._in_init, int(said["size"] or 1), self._named, quote)
            self._report.complaints.append(complaint)

    def _take_count(self, text: str, quote: Quote) -> None:
        if difference := _DIFFERENCE.match(text):
            self._named, op = [], difference["op"]
            self._levels = self._report.levels.setdefault((self._heading, op), []) if op else None
        elif self._levels is not None and (count := _COUNT.match(text)):
            self._named = []
            self._levels.append(Level(int(count["count"] or 0), int(count["size"] or 1), self._named, quote))

    def _process(self, named: re.Match[str]) -> RasProcess | None:
        rank = int(named["rank"])
        process = RasProcess(named["address"], int(named["pid"])) if named["pid"] else None
        if self._is_world:
            process = process or RasProcess.known_only_as(rank)
            self._report.ranks[process] = rank
        return process
