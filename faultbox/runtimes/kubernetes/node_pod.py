"""One running pod, and the pipe to faultbox's resident in it."""

import contextlib
import threading
import time
from collections.abc import Sequence

import msgspec

from faultbox.model.pods import CANNOT_START, Pod
from faultbox.plumbing.errors import HarnessError, Interrupted, Skip
from faultbox.runtimes.kubernetes.api import Api, ApiRefusal, Object
from faultbox.runtimes.kubernetes.events import Events
from faultbox.runtimes.kubernetes.exec_carrier import ExecCarrier
from faultbox.runtimes.kubernetes.manifest import CONTAINER, HOLDING_THE_LINE, LAUNCHER_FILE, POD_LABEL, Shape
from faultbox.runtimes.kubernetes.records import pod_record
from faultbox.runtimes.pipe.node_pipe import NodePipe, resident_command

NET_ADMIN_REMEDY = "use a namespace whose policy allows that, with the container's user root, or --runtime namespaces"
_UNSCHEDULABLE_SECONDS = 15  # An autoscaler looks every ten.
_START_SECONDS = 900  # For a new machine, and an image of many gigabytes.
_HELP_IS_COMING = {"TriggeredScaleUp", "Nominated"}


class ShapeCannotStart(HarnessError):
    """Another pod of the same shape would fare no better."""


class NodePod:
    pipe: NodePipe
    address: str

    def __init__(self, api: Api, shape: Shape, manifest: Object) -> None:
        self._api, self._manifest, self.shape = api, manifest, shape
        self.name: str = manifest["metadata"]["name"]
        self.is_struck = False  # By the scenario, and so it may end in the middle of its job.
        self._last_record = Pod(name=self.name)

    def start(self, pythons: Sequence[str], stop: threading.Event) -> None:
        try:
            self._api.create_pod(self._manifest)
        except ApiRefusal as refusal:
            if self.shape.changes_network and "NET_ADMIN" in refusal.reason:
                raise Skip(f"it needs NET_ADMIN, which this namespace forbids; {NET_ADMIN_REMEDY}") from None
            raise
        self.address = self._await_running(stop)["status"]["podIP"]
        command = [*HOLDING_THE_LINE, *resident_command(pythons)]
        self.pipe = NodePipe(self.name, ExecCarrier(self._api.run_in(self.name, CONTAINER, command)))
        try:
            self.pipe.await_start(stop)
        except HarnessError:
            raise HarnessError(f"the image {self.shape.image} cannot run Python: {self.pipe.why_it_ended()}") from None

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

    def delete(self) -> None:
        if hasattr(self, "pipe"):
            self.pipe.hang_up()
        with contextlib.suppress(HarnessError):  # The end of the run tries again, and says so.
            self._api.delete_pods(f"{POD_LABEL}={self.name}")

    def _find(self) -> Object | None:
        return next(iter(self._api.pods(f"{POD_LABEL}={self.name}")), None)

    def _events(self) -> Events:
        return Events(self._api.events(self.name))
