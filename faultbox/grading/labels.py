"""Another detector's own names for failures, as kinds."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from faultbox.model.findings import Finding
from faultbox.model.kinds import KINDS, is_kind
from faultbox.plumbing import yamlfile
from faultbox.plumbing.errors import did_you_mean

NO_KIND = "no-kind"  # No scenario can expect it, so it is always a false alarm.

Labels = Mapping[str, Sequence[str]]


def read_labels(path: Path) -> Labels:
    """Each label has a kind, a list of the kinds that it covers, or nothing."""
    document = yamlfile.load(path)
    if not isinstance(document.data, dict) or not document.data:
        raise document.error((), "expected a line for each of the detector's labels, as in `OOM: gpu-out-of-memory`")
    labels = {}
    for label, value in document.data.items():
        given = document.convert(value, str | list[str] | None, (label,)) or []  # type: ignore[arg-type]
        labels[label] = [given] if isinstance(given, str) else given
        if unknown := [kind for kind in labels[label] if not is_kind(kind)]:
            raise document.error((label,), f"unknown kind {unknown[0]!r}; {did_you_mean(unknown[0], KINDS)}")
    return labels


def translated(finding: Finding, labels: Labels, expected: Collection[str]) -> Finding:
    """A label that covers several kinds is right for any of them. One that is itself a kind needs no entry."""
    label = finding.kind
    if label not in labels and label in {*KINDS, *expected}:
        return finding
    kinds = labels.get(label) or [NO_KIND]
    kind = next((kind for kind in kinds if kind in expected), kinds[0])
    return replace(finding, kind=kind, facts={**finding.facts, "label": label})
