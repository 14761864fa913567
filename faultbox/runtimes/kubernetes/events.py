"""A namespace's events, by the object that each is about."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timezone
from typing import NamedTuple

from faultbox.runtimes.kubernetes.api import Object

_FOLDED = "(combined from similar events): "


class Subject(NamedTuple):
    uid: str
    name: str
    kind: str = ""


class KubernetesEvent(NamedTuple):
    reason: str
    message: str
    first: float | None  # When it first happened, and last.
    last: float | None
    times: int
    is_folded: bool  # It stands for the tenth of its reason and all later ones, and has only the last one's message.


class Events:
    def __init__(self, items: Iterable[Object]) -> None:
        self._by_uid: dict[str, list[KubernetesEvent]] = defaultdict(list)
        self._by_name: dict[str, list[KubernetesEvent]] = defaultdict(list)  # The taint manager gives no uid.
        subjects = {}
        for item in items:
            about = item["involvedObject"]
            subject = Subject(about.get("uid", ""), about.get("name", ""), about.get("kind", ""))
            if subject.uid:
                subjects[subject.uid] = subject
                self._by_uid[subject.uid].append(_event(item))
            elif subject.kind in ("Pod", ""):
                subjects[subject.name] = subject
                self._by_name[subject.name].append(_event(item))
        with_uid = {one.name for one in subjects.values() if one.uid}
        self.subjects = [one for one in subjects.values() if one.uid or one.name not in with_uid]

    def about(self, subject: Subject, since: float | None = None) -> list[KubernetesEvent]:
        """Oldest first. What came before `since` was about an earlier pod of this name."""
        by_name = [one for one in self._by_name.get(subject.name, ()) if not (one.last and since and one.last < since)]
        return sorted([*self._by_uid.get(subject.uid, ()), *by_name], key=lambda event: event.last or 0)


def moment(stamp: str | None) -> float | None:
    """In whole seconds since 1970. The API's times are all in UTC."""
    try:
        return datetime.fromisoformat((stamp or "")[:19]).replace(tzinfo=timezone.utc).timestamp()
    except ValueError:
        return None


def _event(item: Object) -> KubernetesEvent:
    message, series = item.get("message") or "", item.get("series") or {}
    first = moment(item.get("firstTimestamp") or item.get("eventTime"))
    last = moment(series.get("lastObservedTime") or item.get("lastTimestamp")) or first
    times = series.get("count") or item.get("count") or 1
    is_folded = message.startswith(_FOLDED)
    return KubernetesEvent(item.get("reason", ""), message.removeprefix(_FOLDED), first or last, last, times, is_folded)
