"""Put the ranks' reports of their optimizer steps together."""

from collections.abc import Sequence

from faultbox.faults.stage import Report
from faultbox.model.recovery import Disturbance, Fingerprint, State, Step, Training
from faultbox.node.hooks.state.fingerprints import digest
from faultbox.node.protocol import Part, RankFingerprint
from faultbox.runner.live import LiveJob
from faultbox.runner.stage import JobStage


def training_seen(live: LiveJob, stage: JobStage, started: float) -> Training:
    disturbances = [
        Disturbance(
            fault.type(), attempt, round(at - started, 3), round(at - started + (getattr(fault, "lasts", 0) or 0), 3)
        )
        for fault, attempt, at in stage.fired
    ]
    return Training(
        attempts=_steps(stage.reports("stepped"), live.ranks_in_attempt, started),
        disturbances=disturbances,
        held_seconds=round(live.held_seconds, 3),
        is_timed_as_in_production=not (stage.warm and live.attempt),
        unobserved=next((report.details["reason"] for report in stage.reports("unobserved")), ""),
    )


def _steps(reports: Sequence[Report], ranks_in: Sequence[set[int]], started: float) -> list[list[Step]]:
    """For each attempt. A rank with no optimizer is not waited for."""
    training = {report.rank for report in reports}
    attempts: list[dict[int, list[Report]]] = [{} for _ in ranks_in]
    for report in sorted(reports, key=lambda report: report.rank or 0):
        attempts[report.attempt].setdefault(report.details["step"], []).append(report)
    return [
        [_step(made, ranks & training, started) for _, made in sorted(steps.items())]
        for steps, ranks in zip(attempts, ranks_in, strict=True)
    ]


def _step(reports: list[Report], ranks: set[int], started: float) -> Step:
    """Each rank reports once for each of its optimizers."""
    every, last = [one.details for one in reports], list({one.rank: one.details for one in reports}.values())
    sketches = {
        name: [one["sketches"][name] for one in every if name in one["sketches"]] for name in _names(every, "sketches")
    }
    state = State(
        ranks=len(ranks),
        parts=_joined(every, "parts"),
        left=_joined(last, "left"),
        sketches={name: list(map(sum, zip(*own, strict=True))) for name, own in sketches.items()},
        is_finite=all(one["is_finite"] for one in last),
    )
    return Step(
        before=state.parts[Part.PARAMETERS].merged if Part.PARAMETERS in state.parts else "",
        after=state.left[Part.PARAMETERS].merged,
        sketch=[],
        at=round(max(report.at for report in reports) - started, 3),
        is_complete={report.rank for report in reports} >= ranks,
        state=state,
    )


def _names(reports: list[dict[str, dict[str, object]]], key: str) -> list[str]:
    return sorted({name for report in reports for name in report[key]})


def _joined(reports: list[dict[str, dict[str, RankFingerprint]]], key: str) -> dict[str, Fingerprint]:
    joined = {}
    for name in _names(reports, key):  # type: ignore[arg-type]
        ranks = [report[key][name] for report in reports if name in report[key]]
        whole = sorted({value for rank in ranks for value in rank["whole"]})  # Replicas count once.
        merged = digest([whole, sum(rank["shards"] for rank in ranks) % 2**64])
        joined[name] = Fingerprint(digest([rank["own"] for rank in ranks]), merged)
    return joined
