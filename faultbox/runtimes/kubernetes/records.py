"""What the cluster says of a pod, as evidence. Its variables and secrets are left out."""

import re
from collections.abc import Iterable, Sequence

from faultbox.model.pods import Container, Ending, Pod, PodEvent
from faultbox.runtimes.kubernetes.api import Object
from faultbox.runtimes.kubernetes.events import Events, KubernetesEvent, Subject, moment

NOT_READY = "NodeNotReady"
_LAUNCHER = re.compile(r"torchrun|torch\.distributed\.(?:run|launch)|deepspeed|accelerate|mpirun")

_INDEX = "batch.kubernetes.io/job-completion-index"
_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
_USUAL_NAMES = ("pytorch", "node")  # In a PyTorchJob, and in a TrainJob or a scenario.
_PROXIES = ("istio-proxy", "linkerd-proxy")  # A mesh may put its own container first.
_PER_NODE = re.compile(r"(?:NPROC|GPUS)_PER_NODE$")
_LOST_TRACK = ("Unknown", "ContainerStatusUnknown")  # How a container has ended, once its machine is back.


def pod_record(pod: Object, events: Events) -> Pod:
    metadata, status = pod["metadata"], pod.get("status", {})
    conditions = {(one["type"], one["status"]): one for one in status.get("conditions") or ()}
    why = conditions.get(("DisruptionTarget", "True"))
    if not why or status.get("reason") == "Evicted":  # That says more than its condition does.
        why = status if status.get("reason") else conditions.get(("PodScheduled", "False"), {})
    index = (metadata.get("annotations") or {}).get(_INDEX, "")
    own = events.about(Subject(metadata["uid"], metadata["name"]), created_at(pod))
    workers = _workers(pod)
    containers = _containers(status, {one["name"] for one in workers})
    return Pod(
        name=metadata["name"],
        node_name=pod["spec"].get("nodeName"),
        owner=owner_of(pod).uid,
        index=int(index) if index.isdigit() else None,
        rank=_rank(workers[0], index) if len(workers) == 1 else None,
        phase=status.get("phase", "Unknown"),
        reason=why.get("reason", ""),
        message=why.get("message", ""),
        machine_is_lost=_machine_is_lost(status, conditions, containers, own),
        containers=containers,
        events=as_evidence(own),
    )


def as_evidence(events: Iterable[KubernetesEvent]) -> list[PodEvent]:
    return [PodEvent(reason=one.reason, message=one.message) for one in events]


def owner_of(pod: Object) -> Subject:
    owners = sorted(pod["metadata"].get("ownerReferences") or [{}], key=lambda one: not one.get("controller"))
    return Subject(*(owners[0].get(key, "") for key in Subject._fields))


def created_at(pod: Object) -> float | None:
    return moment(pod["metadata"].get("creationTimestamp"))


def failed_at(pod: Object) -> float | None:
    """When the first of its containers ended with an error."""
    statuses = pod.get("status", {}).get("containerStatuses") or ()
    endings = (one.get("state", {}).get("terminated") or {} for one in statuses)
    return min(filter(None, (moment(one.get("finishedAt")) for one in endings if one.get("exitCode"))), default=None)


def _machine_is_lost(
    status: Object,
    conditions: dict[tuple[str, str], Object],
    containers: Sequence[Container],
    events: Sequence[KubernetesEvent],
) -> bool:
    was_not_ready = any(event.reason == NOT_READY for event in events)
    endings = {one.ended.reason for one in containers if one.ended and not one.is_helper}
    if (
        status.get("reason") == "NodeLost"
        or "Unknown" in endings
        or (was_not_ready and endings.intersection(_LOST_TRACK))
    ):
        return True
    unready = conditions.get(("Ready", "False"))
    if (
        unready is None
        or status.get("phase") not in ("Running", "Unknown")
        or ("ContainersReady", "False") in conditions
    ):
        return False
    # The kubelet sets both conditions, with a reason. Whoever sets only this one does so because the kubelet is silent.
    return was_not_ready or (("ContainersReady", "True") in conditions and not unready.get("reason"))


def _workers(pod: Object) -> list[Object]:
    """The containers that run the job. Kubernetes does not mark them, so the best sign that any of them has decides."""
    containers: list[Object] = pod["spec"]["containers"]
    default = (pod["metadata"].get("annotations") or {}).get(_DEFAULT_CONTAINER)
    return (
        [one for one in containers if _gpus(one)]
        or [one for one in containers if one["name"] in _USUAL_NAMES or _LAUNCHER.search(_command(one))]
        or [min(containers, key=lambda one: (one["name"] != default, one["name"] in _PROXIES))]
    )


def _containers(status: Object, workers: set[str]) -> list[Container]:
    inits, others = (
        list(map(_container, status.get(key) or ())) for key in ("initContainerStatuses", "containerStatuses")
    )
    own = [one for one in others if one.name in workers]
    has_begun = any(one.ended_before or not one.waiting_for for one in own)
    for one in inits:
        is_in_the_way = one.ended.exit_code if one.ended else one.waiting_for
        one.is_init, one.is_helper = True, has_begun or not is_in_the_way
    failed_elsewhere = status.get("phase") == "Failed" and all(one.ended and not one.ended.exit_code for one in own)
    for one in others:
        one.is_helper = one.name not in workers and not failed_elsewhere
    return inits + others


def _container(status: Object) -> Container:
    waiting = status.get("state", {}).get("waiting", {})
    return Container(
        name=status["name"],
        waiting_for=": ".join(filter(None, (waiting.get("reason"), waiting.get("message")))),
        ended=_ending(status.get("state", {})),
        ended_before=_ending(status.get("lastState", {})),
    )


def _ending(state: Object) -> Ending | None:
    ended = state.get("terminated")
    return ended and Ending(
        reason=ended.get("reason", ""), exit_code=ended["exitCode"], message=ended.get("message", "")
    )


def _command(container: Object) -> str:
    return " ".join([*(container.get("command") or ()), *(container.get("args") or ())])


def _gpus(container: Object) -> int:
    limits = (container.get("resources") or {}).get("limits") or {}
    return sum(int(amount) for name, amount in limits.items() if name.endswith("/gpu") and str(amount).isdigit())


def _rank(container: Object, index: str) -> int | None:
    """Where the pod is one rank. Where it runs several, RANK is the node's number."""
    command, settings = _command(container), {one["name"]: one for one in container.get("env") or ()}
    per_node = {one.get("value") for name, one in settings.items() if _PER_NODE.search(name)}
    # `auto` is one process for each GPU, or else for each core, if anything heeds it.
    is_alone = _gpus(container) == 1 or command.startswith("python")
    if not command or _LAUNCHER.search(command) or _gpus(container) > 1 or per_node - {"1", *["auto"] * is_alone}:
        return None
    setting = settings.get("RANK", {})
    is_the_index = _INDEX in str(setting) or re.search(
        r"\bRANK=\W{0,3}JOB_COMPLETION_INDEX", f"{command} RANK={setting.get('value')}"
    )
    number = index if is_the_index else setting.get("value", "")
    return int(number) if number.isdigit() else None
