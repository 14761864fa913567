"""Judge what Kubernetes did to a job's pods, by their statuses and events."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from faultbox.detect.job import Failure, JobLaunch, ProcessRecord, conclude
from faultbox.detect.timelines.writers import Writer
from faultbox.model import pods as k8s
from faultbox.model.endings import ProcessEnd
from faultbox.model.findings import Confidence, Quote
from faultbox.model.pods import DELETED, OUT_OF_MEMORY, Container, Ending, Pod, PodEvent
from faultbox.model.signals import CRASHES, SIGKILL, SIGNAL_NAMES

DISRUPTED, NOT_STARTED, EXITED = "pod-disrupted", "pod-cannot-start", "pod-exit-status"
_NEVER_RAN = ("StartError", "ContainerCannotRun")
_IN_THE_WAY = (
    *("FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedPrepareDynamicResources"),
    *("FailedCreatePodSandBox", "NetworkNotReady"),
)
_GOT_FURTHER = ("Pulling", "Pulled", "Created", "Started")


def add_pods(pods: Mapping[str, Pod], last: JobLaunch, earlier: JobLaunch) -> None:
    """Kubernetes is the launcher of them all. `pods` are by the names of their files."""
    every = list(pods.values())
    succeeded = k8s.owners_that_succeeded(every)
    filled = {pod.place for pod in every if pod.phase in ("Running", "Succeeded")}
    has_several_jobs, has_failed = len({pod.owner for pod in every}) > 1, all(pod.has_ended for pod in every)
    for file, pod in pods.items():
        judge = _PodJudge(file, pod)
        record = ProcessRecord(Writer(pod.rank, node=pod.node, host=pod.name), is_one_process=pod.rank is not None)
        record.suffer(*judge.findings())
        if not last.machines and pod.owner not in succeeded and (exits := list(judge.exits())):
            record.suffer(*exits)
            has_failed = True
        for failure in record.failures:
            failure.outlived = failure.finding.rule == NOT_STARTED and pod.has_ended and pod.place in filled
        # A script may hide its exit code, so Succeeded alone clears no pod, unless another Job came after.
        is_past = pod.owner in succeeded and (pod.phase != "Succeeded" or has_several_jobs)
        if record.failures:
            (earlier if is_past else last).take_in(record)
    if len(every) > len(last.machines):
        is_done = k8s.all_succeeded(every) and not last.machines
        end: ProcessEnd = "well" if is_done else "badly" if has_failed else "running"
        last.others.append(ProcessRecord(Writer(), is_launcher=True, end=end))


class _PodJudge:
    def __init__(self, file: str, pod: Pod) -> None:
        self._file, self._pod = file, pod

    def findings(self) -> Iterator[Failure]:
        pod = self._pod
        if ending := self._ended_from_outside():
            yield ending
            return
        if obstacle := self._obstacle():
            yield obstacle
        for container in pod.containers:
            for failure in self._of_container(container):
                if container.is_helper:
                    failure.severity, failure.finding.ranks = "noise", []
                yield failure

    def exits(self) -> Iterator[Failure]:
        pod = self._pod
        for container in pod.containers:
            ending = container.ended or (container.ended_before if container.waiting_for else None)
            if ending and ending.exit_code and not (container.is_helper or self._stops(container)):
                deed = f"failed with exit code {ending.exit_code}, for a reason that no rule knows"
                yield self._found(EXITED, "low", deed, _words(container, ending), container, exit_code=ending.exit_code)
        if pod.phase == DELETED and pod.reason:
            deed = "was deleted with its log, when its Job failed"
            yield self._found(EXITED, "low", deed, f"{pod.reason}: {pod.message}", reason=pod.reason)

    def _ended_from_outside(self) -> Failure | None:
        pod = self._pod
        status = PodEvent(reason=pod.reason, message=pod.message)
        taken = next((one for one in (status, *pod.events) if one.takes_it_away), None)
        if pod.machine_is_lost and not (taken and pod.has_ended and pod.phase != DELETED):
            return self._found("pod-machine-lost", "medium", "was on a machine that stopped answering", pod.account)
        if taken:
            return self._found(DISRUPTED, "high", "was taken away by Kubernetes", str(taken), reason=taken.reason)
        if pod.reason == k8s.PAST_DEADLINE:
            return self._found("pod-deadline", "high", "was stopped at its deadline", str(status), reason=pod.reason)
        if pod.reason == k8s.SUSPENDED:
            deed = "was stopped, as its Job was suspended"
            return self._found(DISRUPTED, "high", deed, str(status), reason=pod.reason)
        if pod.phase == DELETED and (stop := next((one for one in pod.events if one.reason == "Killing"), None)):
            deed = "was evicted or deleted while it ran, and not by its Job"
            return self._found(DISRUPTED, "medium", deed, str(stop))
        return None

    def _obstacle(self) -> Failure | None:
        pod = self._pod
        own = [one for one in pod.containers if not one.is_helper]
        has_run = any(one.ended and one.ended.reason in ("Error", "Completed", OUT_OF_MEMORY) for one in own)
        was_rejected = pod.phase == "Failed" and pod.reason and not has_run
        is_stuck = pod.reason == "Unschedulable" or any(one.waiting_for.startswith(k8s.CANNOT_START) for one in own)
        if was_rejected or is_stuck:
            return self._found(NOT_STARTED, "high", "cannot start", pod.account)
        last = next((one for one in reversed(pod.events) if one.reason in (*_IN_THE_WAY, *_GOT_FURTHER)), None)
        if pod.phase == "Pending" and last and last.reason in _IN_THE_WAY:  # The kubelet keeps trying.
            return self._found(NOT_STARTED, "medium", "cannot start", str(last), reason=last.reason)
        return None

    def _of_container(self, container: Container) -> Iterator[Failure]:
        stops = self._stops(container)  # SIGKILL then only ends its grace period.
        if probe := next((one for one in stops if " probe" in one.message), None):
            yield self._found("pod-probe-failed", "high", "was stopped for failing a probe", probe.message, container)
        for ending in filter(None, (container.ended_before, container.ended)):
            found = partial(self._found, words=_words(container, ending), container=container)
            number = ending.exit_code - 128
            if ending.reason == OUT_OF_MEMORY:
                deed = "met its memory limit, and the kernel killed it or a process in it"
                yield found("pod-out-of-memory", "high", deed, signal="SIGKILL", reason=OUT_OF_MEMORY)
            elif ending.reason in _NEVER_RAN:
                yield found(NOT_STARTED, "high", "cannot start")
            elif container.is_init and ending.exit_code and not container.is_helper and not stops:
                yield found(NOT_STARTED, "high", "failed, so the pod cannot start")
            elif container.is_helper and ending is container.ended:
                continue  # The kubelet ends a sidecar once the job's container has ended.
            elif ending.reason == "Error" and number == SIGKILL and not stops:
                yield found("pod-sigkill", "medium", "died of SIGKILL", signal="SIGKILL")
            elif ending.reason == "Error" and number in CRASHES:
                yield found("pod-crash", "medium", f"died of {SIGNAL_NAMES[number]}", signal=SIGNAL_NAMES[number])

    def _stops(self, container: Container) -> list[PodEvent]:
        others = {one.name for one in self._pod.containers} - {container.name}
        killings = ((one, one.message.split()) for one in self._pod.events if one.reason == "Killing")
        return [one for one, words in killings if container.name in words or others.isdisjoint(words)]

    def _found(
        self, rule: str, confidence: Confidence, deed: str, words: str, container: Container | None = None, **facts: Any
    ) -> Failure:
        pod = self._pod
        who = f"Container {container.name} of pod" if container and len(pod.containers) > 1 else "Pod"
        quotes, culprits = [Quote(self._file, 0, words)], [ProcessRecord(Writer(host=pod.name))]
        found = conclude(rule, confidence, f"{who} {pod.name} {deed}.", quotes, culprits, **facts)
        found.finding.ranks = [] if pod.rank is None or found.kind.is_a_request else [pod.rank]
        if rule == EXITED:  # It is the cause only where nothing else says why the job failed.
            found.nature = "ended"
        return found


def _words(container: Container, ending: Ending) -> str:
    said = ending.message.strip()[-300:]
    return f"{container.name}: {ending.reason}, exit code {ending.exit_code}" + (f": {said}" if said else "")
