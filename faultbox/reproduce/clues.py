"""What a report says about its job: the launcher, the size, the backend, the versions.

Every value is a number, one of our own words, or text that a strict pattern has vetted.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from faultbox.reproduce.packages import distribution_of
from faultbox.reproduce.report_text import Source

T = TypeVar("T", int, str)

# In each list, what is surest comes first.
_LAUNCHERS = {
    "deepspeed": r"\bdeepspeed +(?:--\w|\S{1,200}\.py)|deepspeed\.launcher|launch\.py:\d+:(?:main|sigkill_handler)",
    "accelerate": r"\baccelerate launch\b|accelerate[/\\]commands[/\\]launch",
    "horovodrun": r"\bhorovodrun\b",
    "bpslaunch": r"\bbpslaunch\b",
    "torchrun": r"\btorchrun\b",
    "torch.distributed.launch": r"torch[./\\]distributed[./\\]launch\b",
    "torch.distributed.run": r"torch[./\\]distributed[./\\](?:run\b|elastic)",
    "torch.multiprocessing.spawn": r"\bmp\.spawn\(|torch[./\\]multiprocessing[./\\]spawn",
    "mpirun": r"\bmpi(?:run|exec)\b",
    "srun": r"\bsrun\b|\bslurmstepd\b",
    "Ray": r"\bray\.exceptions\b|\braylet\b|\bray::",
}
_BACKENDS = {
    "nccl": r"ProcessGroupNCCL|NCCL (?:INFO|WARN|error|version)|(?i:backend\W{1,4}nccl)|init_process_group\(.nccl",
    "gloo": r"ProcessGroupGloo|gloo[/\\]transport|gloo::|(?i:backend\W{1,4}gloo)|init_process_group\(.gloo"
    r"|op\.preamble\.length|Unable to find (?:address|interface) for: |monitoredBarrier",
}
# In these, # is a number or a shell variable that holds one, and ~ is what lies between a name and its value.
_NODES = [
    r"\b(?i:nnodes|num[-_]nodes|num[-_]machines)~#",
    r"(?:SBATCH|srun|sbatch)\b[^\n]{0,200}? (?:--nodes~|-N ?)#",
    r"\b(?:SLURM_NNODES|SLURM_JOB_NUM_NODES|max_nodes)~#",
]
_RANKS_PER_NODE = [
    r"\bnprocs?[-_]per[-_]node~#",
    r"--num[-_]gpus~#",
    r"\b(?:num_local_procs|LOCAL_WORLD_SIZE|nprocs|n_gpus_per_node)~#",
    r"\b(?i:gpus[-_]per[-_]node)~(?:[a-z]\w{0,15}:)?#",
    r"--gres=gpu:(?:[a-z]\w{0,15}:)?#",
    r"--ntasks-per-node~#",
]
_WORLD_SIZE = [
    r"\b(?i:(?:dist_)?world[-_ ]size|num[-_]processes)~#",
    r"\b(?:mpirun|mpiexec|horovodrun)\b[^\n]{0,200}? --?np? #",
    r"MEMBER: \d{1,6}/#|Starting with # processes",
    r"\d/# clients joined",
]
_PORT = [
    r"\b(?i:master[-_]port|main[-_]process[-_]port)~#",
    r"(?:rdzv[-_]endpoint[= ]|tcp://)[^\s:]{1,255}:#",
]
_NIC = r"(lo|[a-z][a-z_-]{0,12}\d[\w-]{0,12}(?:\.\d{1,4})?)(?![\w-]|\.\w)"  # Not "your_nic" in a piece of advice.
_INTERFACE = [
    r"\b(?:(?:NCCL|GLOO)_SOCKET_IFNAME|DMLC_INTERFACE)(?:=| set by environment to )[\"']?=?" + _NIC,
    r"Bootstrap ?: Using (?:\[0\])?" + _NIC,
]
_COUNTS = {"two": 2, "three": 3, "four": 4, "eight": 8}
_IN_WORDS = r"(?i)\b(?:have|has|use|used|using|on|with|across) (\d{1,4}|two|three|four|eight) (?:[a-z]\d{2,4}\w? )?"

_RELEASE = r"(\d{1,4}(?:\.\d{1,4}){1,3}(?:(?:a|b|rc|\.post|\.dev)\d{1,8})?(?:\+(?:cpu|cu\d{2,3}))?)(?!\d|\.\d)"
_NOT_ADVICE = "(?<!after )(?<!since )(?<!before )(?<! in )(?<! to )(?<!from )"  # As in "removed in PyTorch 2.9".
_BEFORE_RELEASE = r"(?: [Vv]ersion)?[\"']? ?(?:==?|:)? ?[\"']?v?"
_VERSIONS = {"torch": "(?:py)?torch", "nccl": r"(?:nvidia-)?nccl(?:-cu\d\d)?"}
_FRAMEWORKS = ("deepspeed", "transformers", "accelerate", "lightning", "pytorch-lightning", "horovod", "byteps", "vllm")


@dataclass(frozen=True)
class Clue(Generic[T]):
    value: T
    line: int = 0


class Clues:
    def __init__(self, source: Source) -> None:
        self._source = source
        self.launcher = self._named(_LAUNCHERS)
        self.backend = self._named(_BACKENDS)
        self.rendezvous = self._named({"c10d": r"rdzv[-_]backend\W{1,3}c10d|--standalone|c10d_rendezvous_backend"})
        self.nodes = self._number(_NODES) or self._in_words("machines|nodes|servers")
        self.ranks_per_node = self._number(_RANKS_PER_NODE)
        self.world_size = self._number(_WORLD_SIZE)
        if not (self.world_size or self.ranks_per_node):
            self.world_size = self._in_words("gpus|cards")
        self.port = self._number(_PORT)
        self.interface = next((clue for pattern in _INTERFACE for clue in self.all(pattern)), None)
        self.visible_gpus = self._visible_gpus()
        self.versions = {name: clue for name in (*_VERSIONS, *_FRAMEWORKS) if (clue := self.version_of(name))}
        if source.nodes and (size := source.nodes[0].world_size):
            self.world_size, self.ranks_per_node = Clue(size), Clue(_ranks_on_a_node(source) or 1)
            self.nodes = None

    def all(self, pattern: str, *, earlier: bool = False) -> Iterator[Clue[str]]:
        """What the pattern's groups capture, of which one takes part in each match."""
        return (Clue(match[match.lastindex or 0], line) for match, line in self._source.find(pattern, earlier=earlier))

    def version_of(self, package: str) -> Clue[str] | None:
        """From `pip list`, `pip freeze`, `conda list`, torch's collect_env, a banner or a sentence."""
        spellings = ("[-_]".join(map(re.escape, re.split("[-_]", one))) for one in {package, distribution_of(package)})
        name = _VERSIONS.get(package) or "|".join(sorted(spellings))
        pattern = rf"{_NOT_ADVICE}(?<![\w./-])(?i:{name}){_BEFORE_RELEASE}{_RELEASE}"
        return next(self.all(pattern), None) or next(self.all(pattern, earlier=True), None)

    def _named(self, patterns: dict[str, str]) -> Clue[str] | None:
        return next((Clue(name, clue.line) for name, pattern in patterns.items() for clue in self.all(pattern)), None)

    def _number(self, patterns: list[str]) -> Clue[int] | None:
        for pattern in patterns:
            pattern = pattern.replace("~", r"[\"']? ?[=: ] ?[\"']?").replace("#", r"(\d{1,7}\b|\$\{?\w{1,64})")
            for clue in self.all(pattern):
                number = clue if clue.value.isdigit() else self._assigned(clue.value.lstrip("${"))
                if number is None:
                    break  # One look-up a pattern, since each reads the whole report.
                if int(number.value):
                    return Clue(int(number.value), number.line)
        return None

    def _assigned(self, variable: str) -> Clue[str] | None:
        return next(self.all(rf"\b{variable}=[\"']?(?:\$\{{\w{{1,64}}:-)?(\d{{1,7}})\b"), None)

    def _in_words(self, nouns: str) -> Clue[int] | None:
        """The largest, as in "it works on 1 node and hangs on 2 nodes"."""
        counts = (
            Clue(_COUNTS.get(clue.value.lower()) or int(clue.value), clue.line)
            for clue in self.all(rf"{_IN_WORDS}(?:{nouns})\b")
        )
        return max((count for count in counts if count.value), key=lambda count: count.value, default=None)

    def _visible_gpus(self) -> Clue[int] | None:
        devices = next(self.all(r"CUDA_VISIBLE_DEVICES=[\"']?(\d{1,2}(?:,\d{1,2}){0,63})\b"), None)
        return Clue(devices.value.count(",") + 1, devices.line) if devices else None


def _ranks_on_a_node(source: Source) -> int:
    return max(len({life.rank for life in node.ranks}) for node in source.nodes)
