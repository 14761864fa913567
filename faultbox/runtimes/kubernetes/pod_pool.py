"""Keep pods between jobs: a new one costs its scheduling, and an import of torch."""

import itertools
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from faultbox.plumbing.errors import HarnessError, Skip
from faultbox.runtimes.contract import Settings
from faultbox.runtimes.kubernetes.api import Api, Object
from faultbox.runtimes.kubernetes.leftovers import Ownership
from faultbox.runtimes.kubernetes.manifest import Shape, manifest
from faultbox.runtimes.kubernetes.node_pod import NodePod, ShapeCannotStart


class PodPool:
    def __init__(self, api: Api, template: Object, settings: Settings) -> None:
        self._api, self._template, self._settings = api, template, settings
        self._idle: list[NodePod] = []
        self._failures: dict[tuple[Shape, ...], ShapeCannotStart | Skip] = {}  # Each is waited for only once.
        self._numbers = itertools.count()
        self._ownership: Ownership | None = None
        self._lock = threading.Lock()

    def take(self, shapes: Sequence[Shape]) -> list[NodePod]:
        if failure := self._failures.get(tuple(shapes)):
            raise failure
        with self._lock:
            self._ownership = self._ownership or Ownership(self._api)
            pods = [self._reuse(shape) or self._new(shape, self._ownership.run) for shape in shapes]
            new = [pod for pod in pods if not hasattr(pod, "pipe")]
            in_the_way = [pod for pod in self._idle if new and pod.shape.gpus]
            self._idle = [pod for pod in self._idle if pod not in in_the_way]
        for pod in in_the_way:
            pod.delete()
        pythons = [self._settings.python] if self._settings.python else ["python3", "python"]
        try:
            with ThreadPoolExecutor(len(pods)) as starters:
                list(starters.map(lambda pod: pod.start(pythons, self._settings.stop), new))
        except BaseException as error:
            if isinstance(error, ShapeCannotStart | Skip):
                self._failures[tuple(shapes)] = error
            for pod in pods:
                pod.delete()
            raise
        return pods

    def give_back(self, pods: Sequence[NodePod]) -> None:
        with self._lock:
            self._idle += pods
            room = self._settings.most_nodes * 2
            surplus, self._idle = self._idle[:-room], self._idle[-room:]
        for pod in surplus:
            pod.delete()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().pipe.hang_up()
        if ownership := self._ownership:
            self._ownership = None
            try:
                ownership.close()
            except HarnessError as error:
                self._settings.notify(
                    f"Pods may be left ({error}). They end by themselves; `faultbox clean` removes them."
                )

    def _reuse(self, shape: Shape) -> NodePod | None:
        found = next((pod for pod in self._idle if pod.shape == shape and not pod.pipe.resident.gone), None)
        if found:
            self._idle.remove(found)
        return found

    def _new(self, shape: Shape, run: str) -> NodePod:
        return NodePod(self._api, shape, manifest(self._template, shape, f"faultbox-{run}-{next(self._numbers)}", run))
