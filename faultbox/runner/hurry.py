"""How a run may be hurried: each wait of torch's and of NCCL's that faultbox cuts, to bring a verdict sooner."""

from dataclasses import dataclass

from faultbox.faults import Setup
from faultbox.gpu.modes import GpuMode


@dataclass(frozen=True)
class Hurry:
    setup: Setup
    gpus: GpuMode
    is_allowed: bool = True  # Under `recovery` the waits decide verdicts, and so they stay as in production.
    warm: bool = True

    @property
    def rendezvous_seconds(self) -> int:
        """For a launcher whose rendezvous cannot succeed. Those that can join must have had the time."""
        return 2 if self.warm else 10

    def gives_up_early(self, node: int) -> bool:
        return self.is_allowed and self.setup.nodes[node].gives_up_early

    @property
    def spare_workers(self) -> int | None:
        """How many each launcher forks beforehand. None if it starts cold."""
        job = self.setup.job
        attempts = job.max_restarts + 1 + bool(job.min_nodes) if self.is_allowed else 1
        return job.ranks_per_node * attempts if self.warm else None

    @property
    def torchrun_options(self) -> list[str]:
        return ["--monitor_interval=0.05"] if self.is_allowed else []

    def rendezvous_settings(self, node: int) -> list[str]:
        job, seconds = self.setup.job, self.rendezvous_seconds
        if job.rendezvous == "static":
            return [f"timeout={seconds}"] if self.gives_up_early(node) else []
        settings = [f"join_timeout={seconds}", f"read_timeout={seconds}"] if self.gives_up_early(node) else []
        if job.min_nodes and self.is_allowed:  # By default, half a minute would pass before a smaller job began.
            settings += [f"last_call_timeout={seconds},keep_alive_interval=1,keep_alive_max_attempt={2 * seconds}"]
        return settings

    def startup_variables(self, torch: str) -> dict[str, str]:
        return self.gpus.watchdog_variables(torch) if self.is_allowed else {}

    @property
    def node_variables(self) -> dict[str, str]:
        return self.gpus.hurrying_variables(self.setup.hangs_in_init) if self.is_allowed else {}
