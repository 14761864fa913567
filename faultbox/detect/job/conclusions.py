"""What the coded rules share, as they compare the records of a launch."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import Any, TypeVar

from faultbox.detect.job.failures import Basis, Failure, Moment
from faultbox.detect.job.processes import Machine, Member, ProcessRecord
from faultbox.detect.rules.coded import CodedRule
from faultbox.model.findings import Confidence, Finding, Quote
from faultbox.plumbing.text import numbered

_QUOTED = 4  # Ranks.

T = TypeVar("T")


def conclude(
    rule: CodedRule,
    confidence: Confidence,
    summary: str,
    *,
    basis: Basis = "recorded",
    culprits: Collection[ProcessRecord] = (),
    machines: Iterable[Machine] = (),
    waiting: Iterable[ProcessRecord] = (),
    evidence: Iterable[Quote] = (),
    **facts: Any,
) -> Failure:
    """A failure that is blamed on these processes and the nodes that they ran on, or on these nodes alone."""
    places = [(one.node.node, one.node.host) for one in machines] + [(one.who.node, one.who.host) for one in culprits]
    ranks = {rank for one in culprits for rank in one.ranks}
    finding = Finding(
        kind=rule.kind,
        rule=rule.id,
        confidence=confidence,
        ranks=sorted(ranks),
        nodes=sorted({node for node, _ in places if node is not None}),
        hosts=sorted({host for _, host in places if host}),
        waiting_ranks=sorted({rank for one in waiting for rank in one.ranks} - ranks),
        facts={name: value for name, value in facts.items() if value is not None},
        evidence=list(dict.fromkeys(evidence))[: 2 * _QUOTED],
        summary=summary[:1].upper() + summary[1:] if summary.startswith("rank") else summary,
        advice=rule.advice,
    )
    failure = Failure.of(finding, basis)
    failure.is_a_theory = basis != "recorded"
    if basis == "recorded" and failure.nature == "unreached" and confidence == "high" and places:
        failure.nature = "fault"  # That node's own setting or port keeps the others from it.
    return failure


def first_complaint(processes: Iterable[ProcessRecord]) -> Moment | None:
    """When a failure that lies between these processes began to show."""
    moments = (one.moment for process in processes for one in process.fatal if one.moment)
    return min(moments, key=lambda moment: moment[:2], default=None)


def few(members: Iterable[Member]) -> list[Member]:
    """As many ranks as are worth quoting."""
    return sorted(members, key=lambda member: member.rank)[:_QUOTED]


def named(processes: Iterable[ProcessRecord]) -> str:
    return numbered("rank", (rank for process in processes for rank in process.ranks))


def split_by(items: Sequence[T], key: Callable[[T], Hashable]) -> tuple[list[T], list[T]]:
    """Those that differ from the majority, and the rest. With no majority, none is singled out."""
    for usual, votes in Counter(map(key, items)).most_common(1):
        if votes > len(items) / 2:
            return [one for one in items if key(one) != usual], [one for one in items if key(one) == usual]
    return [], list(items)
