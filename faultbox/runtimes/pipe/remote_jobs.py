"""Start a job on nodes that are reached by pipes, after sending them what they cannot see."""

import contextlib
import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from faultbox.node.messages import JobRequest, NodeRequest
from faultbox.plumbing.errors import HarnessError, Skip
from faultbox.runtimes.agent_link import AgentLink, job_on
from faultbox.runtimes.contract import Settings, Spec
from faultbox.runtimes.pipe.node_pipe import NodePipe
from faultbox.runtimes.pipe.resident import stamp


class RemoteJobs:
    """`scratch` is a folder that each of these nodes has made for itself."""

    def __init__(self, pipes: Sequence[NodePipe], scratch: str, settings: Settings) -> None:
        self._pipes, self._scratch, self.settings = pipes, scratch, settings
        self._seen: dict[Path, bool] = {}

    def deliver(self, folders: Sequence[Path], nodes: Sequence[NodePipe]) -> dict[Path, str]:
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

    def server(self, spec: Spec, node: NodePipe) -> AgentLink:
        variables = dict(spec.variables)
        if spec.libraries:
            for here, there in self.deliver(spec.libraries, [node]).items():
                variables = {name: value.replace(str(here), there) for name, value in variables.items()}
            if complaint := node.call("loader_complaint", variables=variables):
                raise Skip(
                    f"the simulated GPUs that were built here do not load on node {node.node} ({complaint}); "
                    "ask for real ones, or run faultbox on a node"
                )
        return node.server(spec.warm, variables)

    @contextlib.contextmanager
    def job(self, spec: Spec, nodes: Sequence[NodePipe], work: Sequence[str | None] = ()) -> Iterator[list[AgentLink]]:
        """`work` has each node's working folder, if its agent is not to choose."""
        agents = [self.server(spec, node) for node in nodes]
        for agent in agents:
            agent.await_ready(self.settings.stop)
        for index, agent in enumerate(agents):
            agent.send(JobRequest([NodeRequest(index, work[index] if work else None)]))
        try:
            with job_on(agents):
                yield agents
        except HarnessError:
            for node, agent in zip(nodes, agents, strict=True):
                node.retire(agent)  # A late word of this job must not reach the next.
            raise
