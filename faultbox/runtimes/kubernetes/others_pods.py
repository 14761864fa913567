"""Save the logs, statuses and events of a job that faultbox did not start. It only reads."""

import io
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial
from pathlib import Path

from faultbox.model.pods import DELETED, PREVIOUS_LOG, Pod, write_pod
from faultbox.plumbing.errors import HarnessError, InputError
from faultbox.runtimes.kubernetes.api import Api, ApiRefusal, Object
from faultbox.runtimes.kubernetes.events import Events, moment
from faultbox.runtimes.kubernetes.owners import job_records

_LOST_MACHINE_SECONDS = 2  # The API server itself would go on dialling it for 30.
_SILENT_START_SECONDS = 60
_RANK_TAG = re.compile(rb"\[rank(\d{1,9})\]:")
_TORCHRUN = re.compile(rb"distributed[./](?:elastic|run|launch)")


def save_pods(api: Api, selector: str, folder: Path) -> list[str]:
    """One folder for each pod. Returns what could not be read."""
    problems = []
    try:
        pods = api.pods(selector)
        try:
            events = Events(api.events())
        except HarnessError as error:
            events, problems = Events(()), [str(error)]
        records = job_records(selector, pods, events)
        if len(records) > len(pods):
            names = {pod["metadata"]["name"] for pod in pods}
            unselected = {pod["metadata"]["name"] for pod in api.pods("")} - names
            records = [one for one in records if one.phase != DELETED or one.name not in unselected]
    except HarnessError as error:
        raise InputError(f"--pods {selector}: {error}") from None
    if not records:
        raise InputError(f"--pods {selector}: no pod matches, in {api}")
    seen: Counter[str] = Counter()  # Some operators give a new pod the name of the one that it replaces.
    folders = []
    for record in records:
        folders.append(folder / (f"{record.name}~{seen[record.name]}" if seen[record.name] else record.name))
        seen[record.name] += 1
    statuses = [pod.get("status", {}) for pod in pods] + [{}] * (len(records) - len(pods))
    with ThreadPoolExecutor(8) as pool:
        return problems + [one for found in pool.map(partial(_save, api), folders, records, statuses) for one in found]


def _save(api: Api, folder: Path, pod: Pod, status: Object) -> list[str]:
    folder.mkdir(parents=True)
    states = {
        one["name"]: one for key in ("initContainerStatuses", "containerStatuses") for one in status.get(key) or ()
    }
    problems = []
    for container in (one for one in pod.containers if not one.is_helper):
        logs = {container.name + PREVIOUS_LOG: "lastState"} if container.ended_before else {}
        logs |= {} if container.waiting_for else {f"{container.name}.log": "state"}
        for name, life in logs.items():
            if problem := _save_log(api, pod, states[container.name], life, folder / name):
                problems.append(f"{pod.name}/{name}: {problem}")
    if pod.rank is not None and any(_shows_other_ranks(log, pod.rank) for log in folder.iterdir()):
        pod.rank = None
    write_pod(folder, pod)
    return problems


def _save_log(api: Api, pod: Pod, container: Object, life: str, target: Path) -> str | None:
    """Returns what is wrong with it, if anything."""
    copy = partial(api.copy_log, pod.name, container["name"], previous=life == "lastState")
    started = next((moment(state.get("startedAt")) for state in container.get(life, {}).values()), None)
    try:
        with target.open("wb") as file:
            copy(file, _LOST_MACHINE_SECONDS if pod.machine_is_lost else None)
        if started is None:
            return None
        copy(head := io.BytesIO(), timestamps=True, limit_bytes=64)
    except HarnessError as error:
        if pod.machine_is_lost:
            return f"its machine, {pod.node_name}, does not answer"
        return error.reason if isinstance(error, ApiRefusal) else str(error)
    first = moment(head.getvalue().decode(errors="replace"))
    if first is None or first - started <= _SILENT_START_SECONDS:
        return None
    return (
        f"it begins {timedelta(seconds=first - started)} after its container did. Kubernetes serves only the newest "
        "file of a log that it has rotated, so an earlier error may be missing"
    )


def _shows_other_ranks(log: Path, rank: int) -> bool:
    """A script may start a launcher, of which the pod's spec shows nothing."""
    with log.open("rb") as lines:
        return any(_TORCHRUN.search(line) or {*map(int, _RANK_TAG.findall(line))} - {rank} for line in lines)
