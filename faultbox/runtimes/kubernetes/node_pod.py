"""One running pod, and the pipe to faultbox's resident in it."""

import contextlib
import threading
import time

import msgspec

from faultbox.model.pods import CANNOT_START, Pod
from faultbox.plumbing.errors import HarnessError, Interrupted, Skip
from faultbox.runtimes.contract import Settings
from faultbox.runtimes.kubernetes.api import Api, ApiRefusal, Object
from faultbox.runtimes.kubernetes.events import Events
from faultbox.runtimes.kubernetes.exec_carrier import ExecCarrier
from faultbox.runtimes.kubernetes.manifest import CONTAINER, HOLDING_THE_LINE, LAUNCHER_FILE, POD_LABEL, Shape
from faultbox.runtimes.kubernetes.records import pod_record
from faultbox.runtimes.pipe.node_pipe import NodePipe, NoResident, resident_command
from faultbox.runtimes.pool import ShapeCannotStart

NET_ADMIN_REMEDY = "use a namespace whose policy allows that, with the container's user root, or --runtime namespaces"
_UNSCHEDULABLE_SECONDS = 15  # An autoscaler looks every ten.
_START_SECONDS = 900  # For a new machine, and an image of many gigabytes.
_HELP_IS_COMING = {"TriggeredScaleUp", "Nominated"}


class NodePod:
    def __init__(self, api: Api, shape: Shape, manifest: Object, settings: Settings) -> None:
        self._api, self.shape = api, shape
        self.name: str = manifest["metadata"]["name"]
        self.is_struck = False  # By the scenario, and so it may end in the middle of its job.
        self._last_record = Pod(name=self.name)
        with contextlib.ExitStack() as undo:
            undo.callback(self._delete)
            try:
                api.create_pod(manifest)
            except ApiRefusal as refusal:
                if shape.changes_network and "NET_ADMIN" in refusal.reason:
                    raise Skip(f"it needs NET_ADMIN, which this namespace forbids; {NET_ADMIN_REMEDY}") from None
                raise
            self.address: str = self._await_running(settings.stop)["status"]["podIP"]
            command = resident_command([settings.python] if settings.python else ["python3", "python"])
            self.pipe = NodePipe(self.name, ExecCarrier(api.run_in(self.name, CONTAINER, HOLDING_THE_LINE + command)))
            undo.callback(self.pipe.hang_up)
            try:
                self.pipe.await_start(settings.stop)
            except NoResident as why:
                raise HarnessError(f"the image {shape.image} cannot run Python: {why}") from None
            self._undo = undo.pop_all()

    @property
    def has_died(self) -> bool:
        return self.pipe.resident.gone

    def close(self) -> None:
        self._undo.close()

    def _await_running(self, stop: threading.Event) -> Object:
        started = time.monotonic()
        while (pod := self._find()) and not (pod["status"]["phase"] == "Running" and pod["status"].get("podIP")):
            waited = time.monotonic() - started
            record = pod_record(pod, self._events() if waited > _UNSCHEDULABLE_SECONDS else Events(()))
            is_stuck = waited > _UNSCHEDULABLE_SECONDS and not any(
                one.reason in _HELP_IS_COMING for one in record.events
            )
            is_hopeless = any(one.waiting_for.startswith(CANNOT_START) for one in record.containers)
            is_hopeless |= (is_stuck and record.reason == "Unschedulable") or waited > _START_SECONDS
            if is_hopeless or record.has_ended:
                failure = ShapeCannotStart if is_hopeless else HarnessError
                raise failure(f"a pod of {self.shape.image} does not start: {record.account}")
            if stop.wait(min(2, 0.1 + waited / 20)):
                raise Interrupted
        if pod is None:
            raise HarnessError(f"pod {self.name} was deleted before it started")
        return pod

    def evict(self, launcher: int) -> None:
        self.pipe.call("write", path=LAUNCHER_FILE, text=str(launcher))
        try:
            self._api.evict(self.name)
        except ApiRefusal as refusal:
            if refusal.status == 403:
                raise Skip("it evicts a pod, which you may not; ask for `create` on pods/eviction") from None
            raise
        self.record()

    def record(self) -> Pod:
        """Once the pod is gone, what was last seen of it."""
        if pod := self._find():
            self._last_record = pod_record(pod, self._events())
        return msgspec.structs.replace(self._last_record)

    def final_record(self) -> Pod:
        """Kubernetes tells of a kill for memory only once the container has ended, as it does with a job's launcher."""
        self.pipe.hang_up()
        deadline = time.monotonic() + 30
        while not any(one.ended for one in self.record().containers if one.name == CONTAINER):
            if time.monotonic() > deadline or self._find() is None:
                break
            time.sleep(0.2)
        return self._last_record

    def _delete(self) -> None:
        with contextlib.suppress(HarnessError):  # The end of the run tries again, and says so.
            self._api.delete_pods(f"{POD_LABEL}={self.name}")

    def _find(self) -> Object | None:
        return next(iter(self._api.pods(f"{POD_LABEL}={self.name}")), None)

    def _events(self) -> Events:
        return Events(self._api.events(self.name))
