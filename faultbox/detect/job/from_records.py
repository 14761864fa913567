"""Put node records, dumps and stacks together into launches."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from faultbox.detect.job.launch import JobLaunch
from faultbox.detect.job.processes import Machine, Member, ProcessRecord
from faultbox.detect.one_job import OtherJobsRecords, set_aside
from faultbox.detect.outline import Outline
from faultbox.detect.ras.report import RasReport
from faultbox.detect.state.dump_jobs import DumpedJob, DumpFile, apart, apart_from_log, jobs_among
from faultbox.detect.state.dumps import MAX_RANKS, Dump
from faultbox.detect.state.many_dumps import read_dumps
from faultbox.detect.state.stacks import Stack, read_stack
from faultbox.detect.timelines.writers import Writer
from faultbox.model.endings import end_of
from faultbox.model.evidence import Node, still_in_the_job
from faultbox.plumbing.errors import InputError

Label = Callable[[Path], str]

_ATTEMPT = re.compile(r"attempt[_-]?(\d+)")


class Assembler:
    """Reads the files, and keeps a message for each that it cannot use."""

    def __init__(self, label: Label) -> None:
        self.label = label
        self.problems: list[str] = []

    def jobs(
        self,
        nodes: Mapping[Path, Node],
        dumps: Sequence[Path],
        ras: Mapping[Path, RasReport] | None = None,
        log: Outline | None = None,
        outside: Outline | None = None,
    ) -> list[list[JobLaunch]]:
        """Each job's launches, in order. `log` is of all logs, and `outside` of those in no node's folder."""
        owners = {
            path.parent / rank.dump: (rank.rank, rank.attempt)
            for path, node in nodes.items()
            for rank in node.ranks
            if rank.dump
        }
        paths = sorted(set(dumps))
        read = zip(paths, read_dumps(paths, list(map(self.label, paths))), strict=True)
        found = [one for path, dump in read if (one := self._owned(path, dump, owners.get(path)))]
        recorded = [file for file in found if file.path in owners]
        if recorded and outside and (reason := apart_from_log(DumpedJob(recorded), outside)):
            raise OtherJobsRecords(reason)
        loose = [file for file in found if file.path not in owners]
        if nodes:
            return [self._attempts(nodes, recorded + self._beside(recorded, loose, log), ras or {})]
        launches = [self._of_the_log(loose, log)] if log and not log.is_empty else self._side_by_side(loose)
        return [self._attempts({}, files, ras or {} if len(launches) == 1 else {}) for files in launches]

    def _beside(self, recorded: list[DumpFile], loose: list[DumpFile], log: Outline | None) -> list[DumpFile]:
        """Those of the `loose` dumps that are of the job of the nodes' own."""
        own = DumpedJob(recorded)
        kept = []
        for job in jobs_among(loose):
            reason = (apart_from_log(job, log) if log else None) or (apart(job, own) if recorded else None)
            if reason:
                self._set_aside(job.files, reason)
            else:
                kept += job.files
        return kept

    def _of_the_log(self, files: Sequence[DumpFile], log: Outline) -> list[DumpFile]:
        """The newest job's that agree with it."""
        kept: list[DumpFile] = []
        for job in jobs_among(files):
            for launch in sorted(map(DumpedJob, _separate_launches(job.files)), key=lambda one: -one.ended):
                later = job.differs or "other dumps of these ranks fit the log, and are no older"
                if reason := apart_from_log(launch, log) or (kept and later):
                    self._set_aside(launch.files, reason)
                else:
                    kept = launch.files
        return kept

    def _side_by_side(self, files: Sequence[DumpFile]) -> list[list[DumpFile]]:
        """With no log to choose by, jobs that were put in folders of their own are each judged. Leftovers are not."""
        launches: list[list[DumpFile]] = []
        folders: set[Path] = set()
        ranks: set[int] = set()
        for job in jobs_among(files):
            own_folders, own_ranks = {file.path.parent for file in job.files}, {file.rank for file in job.files}
            if launches and (own_folders & folders or ranks.isdisjoint(own_ranks)):
                self._set_aside(job.files, job.differs)
            else:
                launches += _separate_launches(job.files)
                folders, ranks = folders | own_folders, ranks | own_ranks
        return sorted(launches, key=lambda launch: launch[0].path) or [[]]

    def _set_aside(self, files: Sequence[DumpFile], reason: str) -> None:
        self.problems.append(set_aside((self.label(file.path) for file in files), reason))

    def _owned(self, path: Path, dump: Dump | InputError, owner: tuple[int, int] | None) -> DumpFile | None:
        owner = owner or _owner_by_name(path)
        if isinstance(dump, InputError):
            self.problems.append(str(dump))
            return DumpFile(path, *owner, None) if owner else None
        if owner is None:
            self.problems.append(f"{self.label(path)}: a dump does not hold its rank, so its name must end with it")
        return DumpFile(path, *owner, dump) if owner else None

    def _attempts(
        self, nodes: Mapping[Path, Node], found: Sequence[DumpFile], ras: Mapping[Path, RasReport]
    ) -> list[JobLaunch]:
        ras_in = {path.parent: report for path, report in ras.items()}
        machines = {
            path: Machine(node, self.label(path), _lines(path), ras_in.get(path.parent))
            for path, node in sorted(nodes.items())
        }
        jobs: dict[int, JobLaunch] = defaultdict(lambda: JobLaunch(list(machines.values())))
        for path, machine in machines.items():
            for life in machine.node.ranks:
                who, stack = (
                    Writer(life.rank, life.local_rank, machine.node.node, machine.node.host),
                    self._stack(path.parent, life.stack),
                )
                jobs[life.attempt].members[life.rank] = Member(
                    who, life.pid, end=end_of(life), machine=machine, process=life, stack=stack
                )
        for file in found:
            self._add_dump(jobs[file.attempt], file)
        last, staying = jobs[max(jobs, default=0)], set(map(id, still_in_the_job(list(nodes.values()))))
        last.machines, last.ras_reports = (
            [one for one in machines.values() if id(one.node) in staying],
            list(ras.values()),
        )
        for node in (machine.node for machine in last.machines):
            last.others.append(
                ProcessRecord(Writer(node=node.node, host=node.host), is_launcher=True, end=end_of(node.launcher))
            )
        for attempt, job in jobs.items():
            job.attempt = attempt if max(jobs) else None
            _add_silent_ranks(job)
        return [jobs[attempt] for attempt in sorted(jobs)]

    def _stack(self, folder: Path, name: str | None) -> Stack | None:
        # The record may be a stranger's, so it can name no file outside its own folder.
        if not name or Path(name).name != name or not (folder / name).is_file():
            return None
        try:
            return read_stack(folder / name, self.label(folder / name))
        except OSError as error:
            self.problems.append(f"{self.label(folder / name)}: {error.strerror}")
            return None

    def _add_dump(self, job: JobLaunch, file: DumpFile) -> None:
        member = job.member(file.rank)
        if file.dump is None:
            member.dump_unreadable = True
            return
        for name, ranks in file.dump.members.items():
            if len(ranks) > len(job.listed_groups.get(name, ())):
                job.listed_groups[name] = ranks
        # The same dump may be here in both forms, and only the pickle has call sites.
        if file.backend in member.dumps and not (file.dump.calls and file.dump.calls[0].signature.site):
            return
        member.dumps[file.backend] = self.label(file.path)
        for group in {call.signature.group for call in file.dump.calls}:
            member.dumps[group.backend] = self.label(file.path)
        others = [call for call in member.calls if call.signature.group.backend != file.backend]
        member.calls = sorted(others + file.dump.calls, key=lambda call: call.issued_at) if others else file.dump.calls


def _owner_by_name(path: Path) -> tuple[int, int] | None:
    attempt = _ATTEMPT.search(path.name)
    name = _ATTEMPT.sub("", path.name)
    numbers = re.findall(r"rank[_-]?(\d+)", name) or re.findall(r"\d+", name)
    numbers = numbers or re.findall(r"^(?:rank[_-]?)?(\d+)$", path.parent.name)
    if not numbers or int(numbers[-1]) >= MAX_RANKS:
        return None
    return int(numbers[-1]), int(attempt[1]) if attempt else 0


def _separate_launches(found: Sequence[DumpFile]) -> list[list[DumpFile]]:
    """Folders hold one job's dumps, a folder for each host, unless two of them hold the same rank."""
    folders: dict[Path, list[DumpFile]] = defaultdict(list)
    for file in sorted(found, key=lambda one: one.path):
        folders[file.path.parent].append(file)
    launches: list[list[DumpFile]] = []
    taken: set[tuple[int, int]] = set()
    for files in folders.values():
        owners = {(file.rank, file.attempt) for file in files}
        if not launches or owners & taken:
            launches.append([])
            taken = set()
        launches[-1] += files
        taken |= owners
    return launches


def _add_silent_ranks(job: JobLaunch) -> None:
    """A rank that left nothing behind is evidence too."""
    listed = {rank for ranks in job.listed_groups.values() for rank in ranks}
    listed.update(rank for report in job.ras_reports for rank in report.ranks.values() if rank < MAX_RANKS)
    if not job.machines:
        listed.update(range(max(job.members, default=0)))
    job.members = {rank: job.member(rank) for rank in sorted(listed | job.members.keys())}


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8", errors="replace").split("\n")
    except OSError:
        return []
