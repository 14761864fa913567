"""Start a job on nodes that are reached by pipes, after sending them what they cannot see."""

import contextlib
import hashlib
import secrets
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from faultbox.node.messages import JobRequest, NodeRequest
from faultbox.node.resident import stamp
from faultbox.plumbing.errors import HarnessError, Skip
from faultbox.runtimes.agent_link import AgentLink, job_on
from faultbox.runtimes.contract import Cluster, ServerKind, Spec
from faultbox.runtimes.pipe.endpoints import Endpoint
from faultbox.runtimes.pipe.node_pipe import NodePipe


@contextlib.contextmanager
def job_through(
    nodes: Sequence[NodePipe], kind: ServerKind, work: Sequence[str | None], stop: threading.Event
) -> Iterator[list[AgentLink]]:
    """`work` has each node's working folder, or None where its agent is to choose."""
    agents: list[AgentLink] = [node.servers.share(kind) for node in nodes]
    try:
        for agent in agents:
            agent.await_ready(stop)
        for index, agent in enumerate(agents):
            agent.send(JobRequest([NodeRequest(index, work[index])]))
        with job_on(agents):
            yield agents
    except HarnessError:
        for node in nodes:
            node.servers.discard(kind.__eq__)  # A late word of this job must not reach the next.
        raise


class RemoteJobs:
    """`scratch` is a folder that each of these nodes has made for itself."""

    def __init__(self, pipes: Sequence[NodePipe], scratch: str, stop: threading.Event) -> None:
        self._pipes, self._scratch, self._stop = pipes, scratch, stop
        self._seen: dict[Path, bool] = {}

    def _deliver(self, folders: Sequence[Path], nodes: Sequence[NodePipe]) -> dict[Path, str]:
        """Send those folders that some node cannot see. Returns where they went."""
        moved = {}
        for folder in folders:
            if folder not in self._seen:
                here = stamp(str(folder))
                self._seen[folder] = all(pipe.call("stamp", folder=str(folder)) == here for pipe in self._pipes)
            if not self._seen[folder]:
                moved[folder] = f"{self._scratch}/{hashlib.sha256(bytes(folder)).hexdigest()[:12]}"
                for node in nodes:
                    node.copy(folder, moved[folder])
        return moved

    def warm_up(self, spec: Spec, nodes: Sequence[NodePipe]) -> ServerKind:
        variables = dict(spec.variables)
        for here, there in self._deliver(spec.libraries, nodes).items():
            variables = {name: value.replace(str(here), there) for name, value in variables.items()}
        kind = spec.warm, tuple(variables.items())
        for node in nodes:
            if spec.libraries and (complaint := node.call("loader_complaint", variables=variables)):
                raise Skip(
                    f"the simulated GPUs that were built here do not load on node {node.node} ({complaint}); "
                    "ask for real ones, or run faultbox on a node"
                )
            node.servers.stock([kind])
        return kind

    @contextlib.contextmanager
    def job(
        self, spec: Spec, nodes: dict[NodePipe, Endpoint], gpus: Sequence[list[str]], work: Sequence[str | None]
    ) -> Iterator[Cluster]:
        """`gpus` are all that each node has."""
        pipes, exchange = list(nodes), f"{self._scratch}/exchange-{secrets.token_hex(4)}"
        moved = self._deliver(spec.folders, pipes)
        for pipe in pipes:
            pipe.call("make_folder", path=exchange)
        with job_through(pipes, self.warm_up(spec, pipes), work, self._stop) as agents:
            yield Cluster(
                agents,
                addresses=[endpoint.address for endpoint in nodes.values()],
                interfaces=[endpoint.interface for endpoint in nodes.values()],
                gpus=[(own * spec.gpus_per_node)[: spec.gpus_per_node] for own in gpus],
                py_spy=pipes[0].survey.py_spy,
                moved=moved,
                exchange=exchange,
            )
