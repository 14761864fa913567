"""A batch script, and what its `#SBATCH` lines ask for."""

import shlex
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from faultbox.model.job import MAX_GPUS, Invalid, Job
from faultbox.node.batch.options import OF_SBATCH, Unsupported, count, gpus_on_each_node, parse

_MOST_BYTES = 4 << 20  # Slurm's own limit, by default.


@dataclass(frozen=True)
class BatchScript:
    path: Path
    content: bytes
    options: dict[str, str]

    @property
    def nodes(self) -> int | None:
        tasks, each = count(self.options, "ntasks"), count(self.options, "ntasks-per-node")
        return count(self.options, "nodes") or (-(-tasks // each) if tasks and each else None)

    @property
    def tasks_on_each_node(self) -> int:
        in_all = count(self.options, "ntasks")
        return -(-in_all // (self.nodes or 1)) if in_all else count(self.options, "ntasks-per-node") or 1

    @property
    def gpus(self) -> int | None:
        """On each node."""
        return gpus_on_each_node(self.options, self.nodes or 1, self.tasks_on_each_node)

    @property
    def ranks_per_node(self) -> int | None:
        """A lone task without GPUs may be a launcher of any number of ranks."""
        return self.gpus or (self.tasks_on_each_node if self.tasks_on_each_node > 1 else None)

    def shape(self, job: Job, given: Collection[str]) -> Job:
        """The job, with this script's size for the keys that the scenario has not `given`."""
        if (self.gpus or 0) > MAX_GPUS:
            raise Invalid("batch", f"{self.path.name} asks for {self.gpus} GPUs on a node, and the limit is {MAX_GPUS}")
        asked = {"nodes": self.nodes, "ranks_per_node": self.ranks_per_node}
        return structs.replace(job, **{key: value for key, value in asked.items() if value and key not in given})

    def tasks_in(self, job: Job) -> int:
        """The scenario may have made the job smaller. A task for each rank is then still a task for each rank."""
        if self.tasks_on_each_node > 1 and self.tasks_on_each_node == self.ranks_per_node != job.ranks_per_node:
            return job.world_size
        in_all = count(self.options, "ntasks") if job.nodes == (self.nodes or 1) else None
        return max(in_all or job.nodes * self.tasks_on_each_node, job.nodes)


def read_batch_script(path: Path) -> BatchScript:
    """Raises Invalid for a script that sbatch would refuse, or that asks for what faultbox cannot give."""
    if not path.is_file():
        raise Invalid("batch", f"no such script: {path}")
    try:
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise Invalid("batch", f"{path}: {error.strerror}") from None
    for is_wrong, problem in (
        (len(content) > _MOST_BYTES, "it is larger than 4 MiB"),
        (not content.startswith(b"#!"), "its first line does not start with #!"),
        (b"\0" in content, "it holds a NUL character"),
        (b"\r\n" in content, "it has DOS line breaks"),
        (b"\r" in content.partition(b"\n")[0], "its lines end in carriage returns"),
    ):
        if is_wrong:
            raise Invalid("batch", f"Slurm would not run {path.name}: {problem}")
    options: dict[str, str] = {}
    for number, line in enumerate(content.decode(errors="replace").split("\n"), 1):
        if line.strip() and not line.lstrip().startswith("#"):  # sbatch reads no further than the first command.
            break
        try:
            options |= _options_in(line.removeprefix("#SBATCH")) if line.startswith("#SBATCH") else {}
        except (Unsupported, ValueError) as error:
            raise Invalid("batch", f"{path.name}, line {number}: {error}") from None
    return BatchScript(path, content, options)


def _options_in(text: str) -> dict[str, str]:
    options, rest = parse(shlex.split(text, comments=True), OF_SBATCH)
    if rest:
        raise Unsupported(f"{rest[0]} is not supported")
    if Path(options.get("chdir", ".")) != Path():
        raise Unsupported("--chdir is not supported; name that folder in job.folder")
    return options
