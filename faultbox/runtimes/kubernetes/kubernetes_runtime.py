"""Run each node of a job in a pod."""

import contextlib
import errno
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from ipaddress import ip_address, ip_network
from typing import Literal

import msgspec

from faultbox.gpu.interpreter import Interpreter
from faultbox.model.job import CLUSTER
from faultbox.model.needs import ISOLATION, Need
from faultbox.model.pods import Pod
from faultbox.plumbing.errors import HarnessError, InputError, NodesLost, Skip
from faultbox.runtimes import host, topology
from faultbox.runtimes.agent_link import Refused
from faultbox.runtimes.contract import Cluster, Runtime, Settings, Spec
from faultbox.runtimes.kubernetes import leftovers
from faultbox.runtimes.kubernetes.api import Api
from faultbox.runtimes.kubernetes.manifest import HOME, SMALL_DISK, Shape, image_in, manifest, read_template
from faultbox.runtimes.kubernetes.node_pod import NET_ADMIN_REMEDY, NodePod
from faultbox.runtimes.pipe.endpoints import Endpoint
from faultbox.runtimes.pipe.remote_jobs import RemoteJobs
from faultbox.runtimes.pool import NodePool

_RIGHTS = {"pods": ("create", "list", "delete"), "pods/exec": ("get", "create"), "events": ("list",)}
_NOBODY = "192.0.2.99"  # Reserved for examples. Any address beside the pods' own may be a stranger's pod.


class Kubernetes(Runtime):
    offers = ISOLATION | {Need.POD}
    is_local = False

    def __init__(self, settings: Settings) -> None:
        if settings.gpus not in (None, "none"):
            raise InputError("--gpus: Kubernetes chooses which GPUs a pod gets; say how many with --pod-gpus")
        super().__init__(settings)
        options = settings.options
        template = read_template(options.get("--pod-template"))
        self._image = options.get("--pod-image") or image_in(template) or os.environ.get("FAULTBOX_POD_IMAGE") or ""
        if settings.needs_default_image and not self._image:
            raise InputError("--runtime kubernetes needs an image with Python and torch; name one with --pod-image")
        self._gpus: int = options.get("--pod-gpus", 0)
        api = Api(options.get("--context"), options.get("--namespace"))
        if complaints := api.complaints_about(template):
            raise InputError(f"{options['--pod-template']}: {'; '.join(complaints)}")
        settings.notify(f"Kubernetes: {api}")
        if not settings.dry_run:
            _check_rights(api)
        self._api, self._template = api, template
        self._ownership: leftovers.Ownership | None = None
        self._pool = NodePool(self._start_pod, room=settings.most_nodes * 2, at_once=max(8, settings.most_nodes))
        self._interpreters: dict[str, Interpreter] = {}
        self._asking, self._owning = threading.Lock(), threading.Lock()

    @classmethod
    def remove_leftovers(cls) -> list[str]:
        return leftovers.remove_leftovers()

    @property
    def gpus_were_asked_for(self) -> bool:
        return bool(self._gpus)

    def interpreter(self, image: str | None) -> Interpreter:
        here, image = host.describe(sys.executable), image or self._image
        if self.settings.dry_run:  # Only a pod can tell, so this is a guess.
            return here
        with self._asking:
            if image not in self._interpreters:
                with self._pool.lend([Shape(image)], reset=lambda pod: True) as (pod,):
                    self._interpreters[image] = pod.pipe.interpreter.built_against(here)
            return self._interpreters[image]

    def gpu_mode(self, nodes: int, gpus_per_node: int) -> Literal["real", "shared"] | None:
        return None if not self._gpus else "real" if self._gpus >= gpus_per_node else "shared"

    def capacity(self, spec: Spec) -> int:
        """The cluster is other people's too. `--jobs` takes more of it."""
        return 1

    def warm_up(self, spec: Spec) -> None:
        pass

    def close(self) -> None:
        self._pool.close()
        if ownership := self._ownership:
            self._ownership = None
            try:
                ownership.close()
            except HarnessError as why:
                self.settings.notify(
                    f"Pods may be left ({why}). They end by themselves; `faultbox clean` removes them."
                )

    def _start_pod(self, shape: Shape) -> NodePod:
        with self._owning:
            ownership = self._ownership = self._ownership or leftovers.Ownership(self._api)
            self._pool.discard(lambda idle: idle.gpus)  # The new pod may need theirs.
        wanted = manifest(self._template, shape, next(ownership.names), ownership.run)
        return NodePod(self._api, shape, wanted, self.settings)

    @contextlib.contextmanager
    def start(self, spec: Spec) -> Iterator[Cluster]:
        _check_fit(spec)
        changes_network = Need.OWN_NETWORK in spec.needs or any(len(node.nics) > 1 for node in spec.nodes)
        image, gpus = spec.image or self._image, min(self._gpus, spec.gpus_per_node)
        shapes = [Shape(image, one.shm_mib, one.disk_mib, one.memory_mib, gpus, changes_network) for one in spec.nodes]

        def reset(pod: NodePod) -> bool:
            # The user's own job may have written anywhere in the container.
            if changes_network or spec.folders or pod.is_struck or pod.shape.memory_mib:
                return False
            pod.pipe.call("empty", folders=["/dev/shm", SMALL_DISK, cluster.exchange])
            return True

        with self._pool.lend(shapes, reset) as pods, _explaining_losses(pods):
            if len(set(shapes)) == 1:
                pods.sort(key=lambda pod: pod.address)
            if changes_network:
                _add_dead_ends(spec, pods)
            endpoints = {pod.pipe: Endpoint(pod.address, _interface_of(pod)) for pod in pods}
            work = [SMALL_DISK if node.disk_mib else None for node in spec.nodes]
            jobs = RemoteJobs(list(endpoints), HOME, self.settings.stop)
            with jobs.job(spec, endpoints, [list(map(str, range(gpus)))] * len(pods), work) as cluster:
                cluster.nobody, cluster.platform = _NOBODY, _Platform(pods)
                yield cluster


class _Platform:
    def __init__(self, pods: Sequence[NodePod]) -> None:
        self._pods = pods

    def may_end(self, node: int) -> None:
        self._pods[node].is_struck = True

    def evict(self, node: int, launcher: int) -> None:
        self._pods[node].evict(launcher)

    def record(self, node: int) -> Pod:
        pod = self._pods[node]
        return msgspec.structs.replace(pod.final_record() if pod.shape.memory_mib else pod.record(), node=node)


@contextlib.contextmanager
def _explaining_losses(pods: Sequence[NodePod]) -> Iterator[None]:
    try:
        yield
    except HarnessError:
        for pod in pods:
            if not pod.is_struck and not pod.shape.memory_mib and not pod.pipe.answers():
                try:
                    account = pod.record().account
                except HarnessError as error:
                    account = str(error)
                raise NodesLost(f"lost pod {pod.name}: {pod.pipe.why_it_ended()} ({account})") from None
        raise


def _interface_of(pod: NodePod) -> str:
    nics = pod.pipe.survey.interfaces
    return next(str(nic["name"]) for nic in nics if any(one.startswith(f"{pod.address}/") for one in nic["addresses"]))


def _add_dead_ends(spec: Spec, pods: Sequence[NodePod]) -> None:
    """A pod has a default route, by which a call to another's dead end would go out to strangers. So each is barred."""
    wiring = topology.wired_nodes(spec, topology.default_prefixes(spec))
    dead_ends = [[nic for nic in node.nics if nic.segment is None] for node in wiring]
    for pod, own in zip(pods, dead_ends, strict=True):
        subnets = [ip_network(nic.address, strict=False) for nic in own]
        names = [nic.name for nic in own]
        if _interface_of(pod) in names or any(ip_address(one.address) in net for one in pods for net in subnets):
            raise Skip("job.nics has a name or a subnet that the pods use themselves; use --runtime namespaces")
        others = {nic.address.partition("/")[0] for nics in dead_ends for nic in nics}
        barred = [one for one in (*others, _NOBODY) if not any(ip_address(one) in net for net in subnets)]
        try:
            pod.pipe.call("add_dead_ends", nics=own, barred=barred)
        except Refused as error:
            if error.errno == errno.EPERM:
                raise Skip(f"it needs NET_ADMIN, which the pod was not given; {NET_ADMIN_REMEDY}") from None
            raise


def _check_fit(spec: Spec) -> None:
    if topology.shared_networks(spec) != [CLUSTER]:
        raise Skip("job.nics has a second shared network, which pods lack; use --runtime namespaces or docker")
    if len(spec.nodes) > 1 and spec.shares_files:
        raise Skip(
            "job.shared cannot cross between pods; mount a volume with --pod-template, and give the job its path"
        )
    if len(spec.nodes) > 1 and spec.shares_memory:
        raise Skip("the stand-in's collectives cannot cross between pods; run `faultbox build --nccl`, or use Gloo")


def _check_rights(api: Api) -> None:
    try:
        lacking = [f"{verb} {what}" for what, verbs in _RIGHTS.items() for verb in verbs if not api.allows(verb, what)]
    except HarnessError as error:
        raise InputError(f"{error} ({api})") from None
    if lacking:
        raise InputError(f"in {api}, you may not {', '.join(lacking)}; containers/role.yaml has the Role to ask for")
