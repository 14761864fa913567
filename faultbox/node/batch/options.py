"""The options of `sbatch` and `srun`. Each one is obeyed, or means nothing without a real cluster, or is refused."""

from __future__ import annotations

import re
from typing import Collection, Mapping, Sequence


class Unsupported(Exception):
    """The script asks for something that faultbox does not stand in for."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SHAPE = _names("nodes ntasks ntasks-per-node cpus-per-task gpus gpus-per-node gpus-per-task gres gpu-bind export")
# They steer the queue, accounting, or the share of a node's cores and memory.
_IGNORED = _names(
    "account comment constraint core-spec cores-per-socket cpu-freq cpus-per-gpu exclusive extra-node-info gpu-freq "
    "gres-flags hint job-name licenses mem mem-bind mem-per-cpu mem-per-gpu mincpus network ntasks-per-core "
    "ntasks-per-socket overcommit oversubscribe partition propagate qos quiet reservation signal sockets-per-node "
    "switches threads-per-core time time-min tmp verbose wckey"
)
_OF_BOTH = _SHAPE | _IGNORED | _names("chdir distribution error exclude nodelist open-mode output")
OF_SBATCH = _OF_BOTH | _names(
    "begin clusters contiguous deadline dependency get-user-env hold kill-on-invalid-dep mail-type mail-user nice "
    "no-kill no-requeue parsable prefer priority requeue spread-job use-min-nodes wait-all-nodes"
)
OF_SRUN = _OF_BOTH | _names(
    "cpu-bind exact jobid kill-on-bad-exit label mpi overlap relative unbuffered version wait whole"
)

# These take a value only when it is joined to them, if at all.
_FLAGS = _names(
    "contiguous exact exclusive get-user-env hold kill-on-bad-exit label nice no-kill no-requeue overcommit overlap "
    "oversubscribe parsable propagate quiet requeue spread-job unbuffered use-min-nodes verbose version whole"
)
_ALIASES = {"tasks-per-node": "ntasks-per-node", "cpu_bind": "cpu-bind", "mem_bind": "mem-bind"}
_LETTERS = dict(
    pair.split("=")
    for pair in _names(
        "A=account B=extra-node-info C=constraint D=chdir G=gpus H=hold J=job-name K=kill-on-bad-exit L=licenses "
        "M=clusters N=nodes O=overcommit Q=quiet S=core-spec V=version W=wait a=array b=begin c=cpus-per-task "
        "d=dependency e=error i=input k=no-kill l=label m=distribution n=ntasks o=output p=partition q=qos "
        "r=relative s=oversubscribe t=time u=unbuffered v=verbose w=nodelist x=exclude"
    )
)
_COUNT = r"[1-9]\d{0,6}"
_GPUS = r"([\w.-]+:)?\d{1,7}"
_VALUES = {
    **dict.fromkeys(("ntasks", "ntasks-per-node", "cpus-per-task"), _COUNT),
    **dict.fromkeys(("gpus", "gpus-per-node", "gpus-per-task"), _GPUS),
    **dict.fromkeys(("relative", "wait"), r"\d{1,7}"),
    "nodes": rf"{_COUNT}(-{_COUNT})?",
    "kill-on-bad-exit": "[01]?",
    "distribution": r"(block|\*)([:,].*)?",
    "gpu-bind": "(verbose,)?(none|closest)",
    "mpi": "none",
}


def parse(words: Sequence[str], known: Collection[str]) -> tuple[dict[str, str], list[str]]:
    """The options by their long names, and the words that follow them. Raises Unsupported."""
    options, rest = {}, list(words)
    while rest and rest[0].startswith("-") and (word := rest.pop(0)) != "--":
        if word.startswith("--"):
            name, joined, value = word[2:].partition("=")
            name = _ALIASES.get(name, name)
        else:
            name, joined, value = _LETTERS.get(word[1:2], ""), word[2:], word[2:]
            if name in _FLAGS and value and name != "kill-on-bad-exit":  # As in `-lu`.
                rest.insert(0, f"-{value}")
                value = ""
        if name not in known:
            raise Unsupported(f"{f'--{name}' if name else word} is not supported")
        if not joined and name not in _FLAGS:
            if not rest:
                raise Unsupported(f"--{name} needs a value")
            value = rest.pop(0)
        options[name] = checked(name, value)
    return options, rest


def checked(name: str, value: str) -> str:
    if name in _VALUES and not re.fullmatch(_VALUES[name], value):
        raise Unsupported(f"--{name}={value} is not supported")
    return value


def count(options: Mapping[str, str], name: str) -> int | None:
    """Without the type of GPU, as in `h100:8`. Of a range of nodes, the least."""
    return int(options[name].rpartition(":")[2].partition("-")[0]) if name in options else None


def gpus_on_each_node(options: Mapping[str, str], nodes: int, tasks_on_each: int) -> int | None:
    if gres := re.search(r"(?:^|,)(?:gres[:/])?gpu(?::[\w.-]+?)??(?::(\d{1,7}))?(?:,|$)", options.get("gres", "")):
        return int(gres[1] or 1)
    if (in_all := count(options, "gpus")) is not None:
        return -(-in_all // nodes)
    if (for_each := count(options, "gpus-per-task")) is not None and "gpus-per-node" not in options:
        return for_each * tasks_on_each
    return count(options, "gpus-per-node")


def exported(setting: str, environment: Mapping[str, str]) -> tuple[bool, dict[str, str]]:
    """Whether `--export` passes on all variables, and those that it names."""
    entries = [entry.partition("=") for entry in setting.split(",")]
    named = {name: value if sign else environment[name] for name, sign, value in entries if sign or name in environment}
    return any(name.upper() == "ALL" for name, _, _ in entries), named
