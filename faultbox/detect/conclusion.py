"""Put together what each log and each other detector found, and say how the job ended."""

import dataclasses
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from faultbox.detect.candidate import Candidate, fold
from faultbox.detect.causes import rank
from faultbox.detect.culprits import call_traces, members, watchdog
from faultbox.detect.last_lines import with_last_lines
from faultbox.detect.reading import Reading
from faultbox.detect.rules.ruleset import RuleSet
from faultbox.detect.state.stale_store import as_stale_store, is_a_refusal
from faultbox.model.evidence import Node, still_in_the_job
from faultbox.model.findings import Diagnosis, Finding
from faultbox.model.kinds import DEATHS
from faultbox.model.pods import PREVIOUS_LOG, Pod, all_succeeded, owners_that_succeeded


def conclude(
    readings: Sequence[Reading],
    rules: RuleSet,
    findings: Iterable[Finding] = (),
    nodes: Sequence[Node] = (),
    pods: Sequence[Pod] = (),
) -> Diagnosis:
    """Fold and rank what the logs and the other detectors found."""
    readings = readings if nodes else _after_restarts(readings, pods)
    progress = set() if nodes else {reading.progress for reading in readings} - {"none"}
    findings = [finding for finding in findings if not _is_a_launchers_kill(finding, readings, nodes)]
    findings = [finding for finding in findings if nodes or not _is_silent_for_a_logged_reason(finding, readings)]
    candidates = [*map(Candidate.of, findings), *compare_ranks(readings, nodes)]
    candidates += [_beside_other_logs(one, reading, progress) for reading in readings for one in reading.candidates]
    candidates = _with_the_stale_store(candidates, readings)
    candidates = [candidate for candidate in candidates if candidate.finding.rule not in rules.disabled]
    if nodes:
        ended_well = len(pods) <= len(nodes) and all(map(_ended_well, still_in_the_job(nodes)))
        failed = not ended_well
    elif pods and all(pod.has_ended for pod in pods):
        # A script that hides its launcher's exit code still ends in Succeeded.
        latest = [one for one in readings if not one.name.endswith(PREVIOUS_LOG) and one.host in _succeeded(pods)]
        ended_well = all_succeeded(pods) and not any(reading.failed for reading in latest)
        failed = not ended_well
    else:
        failed, endings = any(reading.failed for reading in readings), {reading.ending for reading in readings}
        unresolved = any(c.severity == "fatal" and not c.recovered for c in candidates)
        finished = "succeeded" in endings or ("done" in endings and "unfinished" not in endings)
        ended_well = finished and not (pods or failed or unresolved or "partly succeeded" in endings)
    ranked = [_with_help(one, readings, rules) for one in rank(fold(candidates), ended_well=ended_well, failed=failed)]
    for finding in ranked:
        _name_the_call(finding, ranked[0])
        _place(finding, nodes)
        _place_among(finding, pods)
    if any(finding.role == "cause" for finding in ranked):
        return Diagnosis(status="diagnosed", findings=ranked)
    return Diagnosis(status="healthy" if ended_well else "inconclusive", findings=ranked)


def _with_the_stale_store(candidates: list[Candidate], readings: Sequence[Reading]) -> list[Candidate]:
    """The job got over what it was restarted for, and all else in its last attempt follows from the refusal."""
    refusals = [
        (reading.attempt, one) for reading in readings for one in reading.candidates if is_a_refusal(one.finding)
    ]
    restarted = [one for attempt, one in refusals if attempt and one.severity == "fatal"]
    if not restarted or any(attempt == 0 for attempt, _ in refusals):
        return candidates
    stale = [dataclasses.replace(one, finding=as_stale_store(one.finding), recovered=False) for one in restarted]
    others = [one for one in candidates if not is_a_refusal(one.finding)]
    return stale + [dataclasses.replace(one, recovered=True) if one.finding.kind in DEATHS else one for one in others]


def _is_a_launchers_kill(finding: Finding, readings: Sequence[Reading], nodes: Sequence[Node]) -> bool:
    if finding.rule != "exit-sigkill":
        return False
    forced = {(reading.host, pid) for reading in readings for pid in reading.forced}
    ranks = {life.rank for node in nodes for life in node.ranks if (node.host, life.pid) in forced}
    return ranks >= set(finding.ranks)


def _is_silent_for_a_logged_reason(finding: Finding, readings: Sequence[Reading]) -> bool:
    """NCCL's report misses every process that has ended, also one that failed for its own reason or as a victim."""
    if finding.rule != "ras-no-answer":
        return False
    failures = [
        one for reading in readings for one in reading.candidates if one.severity == "fatal" and not one.recovered
    ]
    has_a_death = any(one.finding.kind in DEATHS and not one.aftermath for one in failures)
    return has_a_death or any(one.witnesses.intersection(finding.ranks) for one in failures)


def _after_restarts(readings: Sequence[Reading], pods: Sequence[Pod]) -> list[Reading]:
    """Where each attempt has its own files, one that got to work has outlived those before it.

    So has a Job that succeeded in the end, though the next Job of its set may then have failed.
    """
    last = max((reading.attempt or 0 for reading in readings if reading.progress != "none"), default=0)
    finished, succeeded = owners_that_succeeded(pods), _succeeded(pods)
    retried = {pod.name for pod in pods if pod.owner in finished}

    def is_past(reading: Reading) -> bool:
        if reading.host in retried:
            return reading.name.endswith(PREVIOUS_LOG) or reading.host not in succeeded
        return reading.attempt is not None and reading.attempt < last

    def outlived(reading: Reading) -> Reading:
        candidates = [dataclasses.replace(one, recovered=True) for one in reading.candidates]
        return reading._replace(candidates=candidates, failed=False, ending="unknown", sightings=[], calls=[])

    return [outlived(one) if is_past(one) else one for one in readings]


def _beside_other_logs(candidate: Candidate, own: Reading, progress: set[str]) -> Candidate:
    """A launcher's log has no steps, so only its ranks' logs can show that the job went on."""
    finding = candidate.finding
    if own.progress != "none" or not progress or candidate.severity != "fatal":
        return candidate
    if finding.kind == "port-collision":  # Ranks that worked together had met.
        return dataclasses.replace(candidate, severity="error")
    if finding.kind in DEATHS and "all" in progress and finding.confidence == "high":  # It may have restarted.
        return dataclasses.replace(candidate, finding=replace(finding, confidence="medium"))
    return candidate


def compare_ranks(readings: Sequence[Reading], nodes: Sequence[Node] = ()) -> list[Candidate]:
    """With node records, the state of every rank is known, and says more than which of them kept silent."""
    sightings = [one for reading in readings for one in reading.sightings]
    world_size = max((reading.world_size or 0 for reading in readings), default=0)
    found = watchdog.compare(sightings, world_size or None)
    if nodes:
        return [found] if found and found.finding.rule not in (watchdog.SILENT.id, watchdog.ELSEWHERE.id) else []
    found = found or call_traces.compare(
        [one for reading in readings for one in reading.calls], timed_out=bool(sightings)
    )
    return list(filter(None, [found, members.compare([one for reading in readings for one in reading.members])]))


def _with_help(finding: Finding, readings: Sequence[Reading], rules: RuleSet) -> Finding:
    """Fit the advice to the launcher, and add what the process last printed if no rule knows why it ended."""
    if finding.advice and rules.is_built_in(finding.rule):
        keys = f"{finding.rule} {finding.facts.get('signal')}", finding.rule
        fitting = (reading.advice[key] for key in keys for reading in readings if key in reading.advice)
        finding.advice = next(fitting, finding.advice)
    is_unexplained = finding.role == "cause" and (finding.kind == "rank-crashed" or finding.rule == "exit-status")
    return with_last_lines(finding, [reading.last_lines for reading in readings]) if is_unexplained else finding


def _name_the_call(finding: Finding, cause: Finding) -> None:
    """Not every backend says in which call it timed out, but the cause knows in which its victims waited."""
    if (finding.kind, finding.role) == ("collective-timeout", "consequence") and "op" in cause.facts:
        finding.facts.setdefault("op", cause.facts["op"])


def _ended_well(node: Node) -> bool:
    if node.launcher is None or node.launcher.exit_code != 0:
        return False
    last = max((life.attempt for life in node.ranks), default=0)
    return all(life.state == "exited" and not life.exit_code for life in node.ranks if life.attempt == last)


def _place(finding: Finding, nodes: Sequence[Node]) -> None:
    """Name the nodes and hosts of the culprit ranks, where the node records know them."""
    culprits = set(finding.ranks)
    if homes := [node for node in nodes if any(life.rank in culprits for life in node.ranks)]:
        finding.nodes = finding.nodes or sorted({node.node for node in homes if node.node is not None})
        finding.hosts = finding.hosts or sorted({node.host for node in homes})


def _succeeded(pods: Sequence[Pod]) -> set[str]:
    return {pod.name for pod in pods if pod.phase == "Succeeded"}


def _place_among(finding: Finding, pods: Sequence[Pod]) -> None:
    homes = [pod for pod in pods if pod.name in finding.hosts or pod.node in finding.nodes]
    finding.hosts = finding.hosts or [pod.name for pod in homes]
    finding.nodes = finding.nodes or sorted(pod.node for pod in homes if pod.node is not None)
    if machines := sorted({pod.node_name for pod in homes if pod.node_name}):
        finding.facts["node_name"] = ", ".join(machines)
