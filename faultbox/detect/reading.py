"""One log to candidate findings: records, timelines, events, fates."""

from typing import IO, NamedTuple, cast

from faultbox.detect.candidate import MAX_QUOTES, Candidate
from faultbox.detect.culprits import call_traces, members, watchdog
from faultbox.detect.events.matching import Event, find_events
from faultbox.detect.fates import Fate, Fates
from faultbox.detect.last_lines import LastLines, last_lines
from faultbox.detect.outline import Outline, outline_of_log, outline_of_report
from faultbox.detect.ras import in_logs
from faultbox.detect.ras.report import RasReport
from faultbox.detect.records.folding import Words
from faultbox.detect.rules.rule import fill
from faultbox.detect.rules.ruleset import RuleSet
from faultbox.detect.timelines.job_log import JobLog, follow, read_log, words_to_keep
from faultbox.detect.timelines.writers import Writer, attempt_from_name
from faultbox.model.evidence import Node
from faultbox.model.findings import Finding
from faultbox.model.kinds import DEATHS, IDENTITY_FACTS

RETRIES_THAT_COUNT = 3


class Reading(NamedTuple):
    name: str
    host: str | None  # If the whole file is one host's.
    candidates: list[Candidate]
    failed: bool
    ending: str  # As `Fates.ending` gives it.
    progress: str  # As `Course.progress` does.
    attempt: int | None  # If it is one rank's log.
    # These are compared across logs once all are read.
    world_size: int | None
    sightings: list[watchdog.Sighting]
    calls: list[call_traces.TracedCall]
    members: list[members.Announcement]
    last_lines: LastLines
    forced: set[int]  # The pids that got SIGKILL from their launcher, having outlived its SIGTERM.
    advice: dict[str, str]  # What its launchers and frameworks give in place of a rule's own.
    outline: Outline
    ras: RasReport | None  # The last in it, unless the job went on after that.
    is_only_a_report: bool


def telling_words(rules: RuleSet) -> Words:
    """What a log must keep when it is folded, for these rules to find in it what they would in the whole."""
    return words_to_keep(rules.keywords | watchdog.KEYWORDS | members.KEYWORDS | in_logs.KEYWORDS, call_traces.WORDS)


def examine_log(stream: IO[bytes], name: str, rules: RuleSet, owner: Writer, node: Node | None = None) -> Reading:
    keeper = in_logs.Keeper(stream)
    job = follow(read_log(cast(IO[bytes], keeper), name, telling_words(rules)), owner, node)
    events = find_events(job, rules)
    fates = Fates(job.log, job.course, events, owner.rank)
    sightings = [one for one in watchdog.sightings(job) if fates.is_unresolved(one.position)]
    ras, position = in_logs.last_report(job.log, keeper.kept) or (None, 0)
    ras = ras if fates.is_unresolved(position) and not job.course.ends_with_its_work_done(position) else None
    is_only_a_report = bool(ras) and not (job.course.steps or fates.failed or sightings or job.who.joins)
    alike: dict[tuple[object, ...], list[Event]] = {}
    for event in events:
        identity = (str(event.facts.get(name)) for name in IDENTITY_FACTS)
        # A complaint that may be repeated for a while is judged as a whole, by its last.
        fate = fates.of(event) if event.severity == "fatal" else None
        alike.setdefault((fate, event.rule.id, event.severity, *identity), []).append(event)
    candidates = [_candidate(group, fates.of(group[-1]), job) for group in alike.values()]
    _blame_by_exit_status(candidates, list(alike.values()), job)
    advice = {key: text for dialect in job.log.dialects[::-1] for key, text in dialect.advice.items()}
    return Reading(
        name,
        owner.host,
        candidates + list(members.processes_on_two_gpus(job)),
        fates.failed,
        fates.ending,
        job.course.progress,
        None if owner.rank is None and owner.local_rank is None else attempt_from_name(name),
        job.who.world_size,
        sightings,
        call_traces.last_calls(job),
        members.announcements(job),
        last_lines(job, owner),
        {int(mark.groups["pid"]) for mark in job.log.marks("cleans_up") if "forced" in mark.groups},
        advice,
        outline_of_report(ras) if ras and is_only_a_report else outline_of_log(job, fates, events, sightings),
        ras,
        is_only_a_report,
    )


def _candidate(events: list[Event], fate: Fate, job: JobLog) -> Candidate:
    first, last, rule, log = events[0], events[-1], events[0].rule, job.log
    facts = {name: value for event in reversed(events) for name, value in event.facts.items()}
    witnesses = {event.writer.rank for event in events if event.writer.rank is not None}
    named = {rank for event in events for rank in event.named_ranks}
    ranks = named or (witnesses if rule.blames == "rank" else set())
    culprits = [e.writer for e in events if rule.blames != "nobody" and (not named or e.writer.rank in named)]
    if not ranks and (local_ranks := {c.local_rank for c in culprits if c.local_rank is not None}):
        facts["local_ranks"] = sorted(local_ranks)
    summary = fill(rule.explanation, facts)
    if not rule.aftermath and (frame := job.tracebacks.users_frame(first.offset)):
        facts.setdefault("location", str(frame))
    one_for_each_writer = {event.writer: event for event in reversed(events)}.values()
    quoted = sorted(one_for_each_writer, key=lambda event: event.position)[:MAX_QUOTES]
    finding = Finding(
        kind=rule.kind,
        confidence=rule.confidence,
        rule=rule.id,
        ranks=sorted(ranks),
        nodes=sorted({culprit.node for culprit in culprits if culprit.node is not None}),
        hosts=sorted({culprit.host for culprit in culprits if culprit.host}),
        waiting_ranks=sorted(witnesses - ranks) if rule.blames == "nobody" else [],
        facts=facts,
        evidence=[log.quote(event.offset) for event in quoted],
        summary=summary,
        advice=fill(rule.advice, facts),
    )
    is_the_end = job.course.ends_at(last.position) or job.course.fails_after(last.position)
    kept_trying = rule.retried and len(events) >= RETRIES_THAT_COUNT and is_the_end
    traceback = job.tracebacks.before(first.offset) if first.outcome == "uncaught" else None
    return Candidate(
        finding,
        "noise" if fate == "cleaned up" else "error" if kept_trying else first.severity,
        aftermath=rule.aftermath,
        root=rule.root,
        recovered=fate == "outlived",
        is_clean_up=fate == "cleaned up",
        positions={log.clock_at(event.offset): event.position for event in reversed(events)},
        witnesses=witnesses,
        uncaught={(log.name, traceback.chain_start)} if traceback else set(),
    )


def _blame_by_exit_status(candidates: list[Candidate], events: list[list[Event]], job: JobLog) -> None:
    """Older torch does not tag tracebacks. If one error alone is untagged, it belongs to the ranks that exited 1."""
    fatal = [(c, e) for c, e in zip(candidates, events, strict=True) if c.severity == "fatal" and not c.recovered]
    untagged = [(c, e) for c, e in fatal if not c.witnesses and not c.aftermath and c.finding.kind not in DEATHS]
    kinds: dict[str, set[str]] = {}  # By source.
    for candidate, repeats in untagged:
        for event in repeats:
            kinds.setdefault(job.log.line_at(event.offset).origin.source, set()).add(candidate.finding.kind)
    tagged = {rank for candidate, _ in fatal for rank in candidate.witnesses}
    for candidate, repeats in untagged:
        sources = {job.log.line_at(event.offset).origin.source for event in repeats}
        alone = {source for source in sources if len(kinds[source]) == 1}
        exits = job.who.exited_with_an_error(alone, after=repeats[0].position)
        failed = [writer for writer in exits if writer.rank not in tagged]
        if repeats[0].rule.blames == "rank" and not candidate.finding.ranks and failed:
            candidate.finding.ranks = sorted({writer.rank for writer in failed if writer.rank is not None})
            candidate.finding.hosts = sorted({writer.host for writer in failed if writer.host})
            candidate.finding.facts.pop("local_ranks", None)
