"""What a Job, or whatever else made the pods, did with them. Of a pod that is gone, only events are left."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from faultbox.model.pods import DELETED, PAST_DEADLINE, SUSPENDED, Pod
from faultbox.runtimes.kubernetes.api import Object
from faultbox.runtimes.kubernetes.events import Events, KubernetesEvent, Subject
from faultbox.runtimes.kubernetes.records import NOT_READY, as_evidence, created_at, failed_at, owner_of, pod_record

_JOB_SET = "jobset.sigs.k8s.io/jobset-name"
_JOBS_IN_SET = "jobset.sigs.k8s.io/global-replicas"
_JOB_NAMES = ("job-name", "batch.kubernetes.io/job-name", "training.kubeflow.org/job-name")
_FIRST_FAILED = re.compile(r"first failed job: ([\w.-]+)")
_TURNS = (PAST_DEADLINE, SUSPENDED, "Resumed", "BackoffLimitExceeded", "PodFailurePolicy", "FailedIndexes")
_EVENTS_BEFORE_A_LIMIT = 25  # Of one object. Kubernetes then drops all but one in five minutes.
_CLOCKS_DIFFER = 2  # Seconds.


def job_records(selector: str, pods: Sequence[Object], events: Events) -> list[Pod]:
    """One for each of `pods`, in order, and then one for each of their siblings that is gone, or was not selected."""
    by_owner: dict[Subject, list[Object]] = defaultdict(list)
    for pod in pods:
        by_owner[owner_of(pod)].append(pod)
    label, _, value = selector.replace("==", "=").replace(" ", "").partition("=")
    by_owner |= {
        one: [] for one in _named(label, value, events, {owner.name for owner in by_owner}) if one not in by_owner
    }
    owners = [_Owner(subject, own, events) for subject, own in by_owner.items()]
    records = {uid: record for owner in owners for uid, record in owner.records().items()}
    if label == _JOB_SET and "," not in value:
        for pod in pods:
            jobs = (pod["metadata"].get("labels") or {}).get(_JOBS_IN_SET, "")
            records[pod["metadata"]["uid"]].owners_in_all = int(jobs) if jobs.isdigit() else 1
    gone = [record for owner in owners if owner.subject.uid for record in owner.gone()]
    return [records[pod["metadata"]["uid"]] for pod in pods] + gone


def _named(label: str, value: str, events: Events, known: set[str]) -> list[Subject]:
    """The Jobs that a selector names. One that fails deletes its running pods, and so may have none left."""
    names = {value} if label in _JOB_NAMES and not known else set()
    oldest_first = sorted(events.subjects, key=lambda one: max((e.last or 0 for e in events.about(one)), default=0))
    sets = [one for one in oldest_first if label == _JOB_SET and (one.kind, one.name) == ("JobSet", value)]
    names.update(name for one in sets[-1:] for e in events.about(one) for name in _FIRST_FAILED.findall(e.message))
    return list(
        {one.name: one for one in oldest_first if one.name in names - known and one.kind.endswith("Job")}.values()
    )


class _Owner:
    def __init__(self, subject: Subject, pods: Sequence[Object], events: Events) -> None:
        self.subject, self._pods, self._events = subject, pods, events
        self._own = events.about(subject) if subject.uid else []
        self._creations, self._deletions = (
            [one for one in self._own if one.message.startswith(start)] for start in ("Created pod: ", "Deleted pod: ")
        )
        last_turn = next((one for one in reversed(self._own) if one.reason in _TURNS), None)
        self._stop = last_turn if last_turn and last_turn.reason != "Resumed" else None

    def records(self) -> dict[str, Pod]:
        """By uid."""
        records = {pod["metadata"]["uid"]: pod_record(pod, self._events) for pod in self._pods}
        vacant: list[tuple[float, int]] = []  # Since when, and which place.
        for number, pod in enumerate(sorted(self._pods, key=lambda pod: created_at(pod) or 0)):
            record = records[pod["metadata"]["uid"]]
            if self._stop and pod["metadata"].get("deletionTimestamp") and not record.reason:
                record.reason, record.message = self._stop.reason, self._stop.message
            if self.subject.kind == "Job" and record.index is None:  # It makes a new pod for each that has failed.
                is_successor = vacant and min(vacant)[0] <= (created_at(pod) or 0)
                record.index = vacant.pop(vacant.index(min(vacant)))[1] if is_successor else number
                if record.phase == "Failed" and (since := failed_at(pod) or created_at(pod)):
                    vacant.append((since, record.index))
        return records

    def gone(self) -> Iterator[Pod]:
        """Those that it deleted itself are news only if it then stopped, and says why."""
        deleted = _names_in(self._deletions)
        unseen = deleted - {pod["metadata"]["name"] for pod in self._pods}
        for subject, events in self._former_pods():
            killed = next((one for one in events if one.reason == "Killing"), None)
            is_lost = killed is None and any(one.reason == NOT_READY for one in events)
            placed = next(
                (one.message.split()[-1] for one in events if one.reason == "Scheduled" and one.message), None
            )
            record = replace(self._gone(subject.name, events), node_name=placed, machine_is_lost=is_lost)
            is_own_doing = subject.name in deleted or (killed and self._may_have_deleted(killed))
            if is_own_doing and not is_lost and not any(one.takes_it_away for one in record.events):
                unseen.add(subject.name)
            else:
                unseen.discard(subject.name)
                yield record
        if stop := self._stop:
            yield from (
                replace(self._gone(name, []), reason=stop.reason, message=stop.message) for name in sorted(unseen)
            )

    def _gone(self, name: str, events: Sequence[KubernetesEvent]) -> Pod:
        index = re.fullmatch(rf"{re.escape(self.subject.name)}-(\d+)-\w{{5}}", name)
        return Pod(
            name=name,
            owner=self.subject.uid,
            index=int(index[1]) if index else None,
            phase=DELETED,
            events=as_evidence(events),
        )

    def _former_pods(self) -> Iterator[tuple[Subject, list[KubernetesEvent]]]:
        """Its own events name only some of them, so they are known by their names, and by when they lived."""
        names = {pod["metadata"]["name"] for pod in self._pods}
        uids = {pod["metadata"]["uid"] for pod in self._pods}
        families = set(map(self._family, names | _names_in(self._creations) | _names_in(self._deletions)))
        born = min(filter(None, [*map(created_at, self._pods), *(one.first for one in self._creations)]), default=None)
        for subject in self._events.subjects:
            if subject.kind in ("Pod", "") and subject.uid not in uids and self._family(subject.name) in families:
                events = self._events.about(subject, born)
                times = [one.first for one in events if one.first]
                killed = [one.first for one in events if one.first and one.reason == "Killing"]
                if born and times:  # A job is often deleted, and made again under the same name.
                    is_own = min(times) >= born - _CLOCKS_DIFFER and all(at > born + _CLOCKS_DIFFER for at in killed)
                else:
                    is_own = True
                if is_own and events and (subject.name not in names or (subject.uid and born and times)):
                    yield subject, events

    def _family(self, name: str) -> str:
        """A pod's name without what tells it from its siblings: a role, an index and five random letters."""
        stem = self.subject.name if name.startswith(f"{self.subject.name}-") else ""
        rest = re.sub(r"-[a-z0-9]{5}$", "-*", name.removeprefix(stem))
        return stem + re.sub(r"(?:-master|-worker)?-\d+(?=-\*$|$)", "-#", rest)

    def _may_have_deleted(self, killed: KubernetesEvent) -> bool:
        """Where its events do not name every pod that it deleted, a pod that went before any reason to is not one."""
        is_folded = any(one.is_folded for one in self._deletions)
        if not is_folded and sum(one.times for one in self._own) < _EVENTS_BEFORE_A_LIMIT:
            return False
        began = [one.first for one in (*self._deletions, self._stop) if one and one.first]
        failures = [at + 1 for at in map(failed_at, self._pods) if at]  # Its peers may fail within the second.
        if killed.first and (began or failures):
            return killed.first >= min([*began, *failures])
        return bool(self._deletions)


def _names_in(events: Sequence[KubernetesEvent]) -> set[str]:
    return {event.message.split()[-1] for event in events}
