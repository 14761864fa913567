"""Play programs of collective calls against each other, and write the evidence that such a job would leave."""

import json
import pickle
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from faultbox import detect
from faultbox.model.evidence import Interface, Node, Process, Rank, write_node
from faultbox.model.findings import Finding

C10D = "/env/site-packages/torch/distributed/distributed_c10d.py"
EPOCH = 1_700_000_000.0


@dataclass(frozen=True)
class Op:
    """One call of a rank's program. `work` is the time spent before making it."""

    name: str
    line: int
    size: int = 4
    group: str = "0"
    dtype: str = "Float"
    peer: int | None = None
    work: float = 0.001

    def pairs_with(self, other: "Op") -> bool:
        same_tensor = self.name == "barrier" or (self.size, self.dtype) == (other.size, other.dtype)
        return same_tensor and (self.name, self.group) == (other.name, other.group)


@dataclass
class Played:
    op: Op
    sequence: int
    operation: int
    issued: float
    ended: float | None = None


@dataclass
class Simulation:
    """Each rank blocks in a call until all of its group have made the same one."""

    programs: list[list[Op]]
    groups: dict[str, list[int]] = field(default_factory=dict)
    backend: str = "gloo"
    skew: dict[int, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.groups = {"0": list(range(len(self.programs))), **self.groups}
        self.played: list[list[Played]] = [[] for _ in self.programs]
        self._counts: Counter[tuple[int, str, bool]] = Counter()
        while sum(self._advance(rank) for rank in self.groups["0"]):
            pass

    def blocked(self, rank: int) -> Played | None:
        return next((call for call in self.played[rank][-1:] if call.ended is None), None)

    def _advance(self, rank: int) -> bool:
        played = self.played[rank]
        if call := self.blocked(rank):
            return self._complete(rank, call)
        if len(played) == len(self.programs[rank]):
            return False
        op = self.programs[rank][len(played)]
        self._counts[rank, op.group, op.peer is None] += 1
        operation = self._counts[rank, op.group, True] + self._counts[rank, op.group, False]
        now = played[-1].ended if played else EPOCH
        played.append(Played(op, self._counts[rank, op.group, op.peer is None], operation, now + op.work))
        return True

    def _complete(self, rank: int, call: Played) -> bool:
        op = call.op
        if op.peer is None:
            calls = [self.blocked(member) for member in self.groups[op.group]]
            met = all(one and one.op.pairs_with(op) for one in calls)
        else:
            calls = [call, other := self.blocked(op.peer)]
            met = bool(other) and other.op.peer == rank and other.op.name != op.name
        if met:
            for one in calls:
                one.ended = max(other.issued for other in calls) + 0.001
        return met

    def dump(self, rank: int, frames: bool = True) -> dict[str, Any]:
        calls = [call for call in self.played[rank] if call.op.peer is None or self.backend == "nccl"]
        own = {name: ranks for name, ranks in self.groups.items() if rank in ranks}
        listed = own if self.backend == "nccl" else {"": list(own.values())[-1]}
        return {
            "version": "2.10",
            "pg_config": {name: {"name": name, "desc": "", "ranks": str(ranks)} for name, ranks in listed.items()},
            "pg_status": {},
            "entries": [self._entry(rank, call, frames) for call in calls],
        }

    def _entry(self, rank: int, call: Played, frames: bool) -> dict[str, Any]:
        op, done, nccl = call.op, call.ended is not None, self.backend == "nccl"
        name = "all_reduce_barrier" if nccl and op.name == "barrier" else op.name
        if op.peer is not None:
            index = self.groups[op.group].index
            name += f" {index(rank)}{'->' if op.name == 'send' else '<-'}{index(op.peer)}"
        skew = self.skew.get(rank, 0)
        entry = {
            "process_group": (op.group, "default_pg" if op.group == "0" else "undefined"),
            "collective_seq_id": call.sequence if op.peer is None else call.operation - call.sequence,
            "p2p_seq_id": 0 if op.peer is None else call.sequence,
            "op_id": call.operation,
            "profiling_name": f"{self.backend}:{name}",
            "time_created_ns": int((call.issued + skew) * 1e9),
            "time_discovered_completed_ns": int((call.ended + skew) * 1e9) if done and nccl else None,
            "input_sizes": [] if op.name == "barrier" else [[op.size]],
            "input_dtypes": [] if op.name == "barrier" else [op.dtype],
            "state": "completed" if done and nccl else "scheduled",
            "retired": done,
        }
        stack = [
            {"name": op.name, "filename": C10D, "line": 1},
            {"name": "main", "filename": "job.py", "line": op.line},
        ]
        return {**entry, "frames": stack} if frames else entry

    def write_dumps(self, folder: Path, as_json: bool = False) -> Path:
        folder.mkdir(exist_ok=True)
        for rank in self.groups["0"]:
            content = json.dumps(self.dump(rank, frames=False)).encode() if as_json else pickle.dumps(self.dump(rank))
            (folder / f"trace_{rank}").write_bytes(content)
        return folder

    def write_evidence(self, folder: Path, per_node: int = 2, ends: dict[int, dict[str, Any]] | None = None) -> Path:
        """Blocked ranks are alive and the others have exited 0, unless `ends` gives other fields of their record."""
        ranks = []
        for rank in self.groups["0"]:
            call = self.blocked(rank)
            fields = {"state": "running"} if call else {"state": "exited", "exit_code": 0}
            fields |= {"dump": self.dump(rank), "stack": inside(call.op.name, call.op.line) if call else None}
            ranks.append(fields | (ends or {}).get(rank, {}))
        return write_ranks(folder, ranks, per_node)


def inside(function: str, line: int = 20) -> list[tuple[str, int, str]]:
    """The stack of a rank that is in this function of torch.distributed."""
    return [(C10D, 1, function), ("job.py", line, "main")]


def idling(line: int = 7) -> dict[str, Any]:
    return {"state": "running", "exit_code": None, "stack": [("job.py", line, "load_batch"), ("job.py", 30, "main")]}


def ended(code: int, at: float, **fields: Any) -> dict[str, Any]:
    return {"state": "exited", "exit_code": code, "ended_at": EPOCH + at, **fields}


def machine(index: int, **fields: Any) -> Node:
    nics = [
        Interface(name="lo", addresses=["127.0.0.1/8"]),
        Interface(name="eno1", addresses=[f"10.{index}.0.2/24"]),
        Interface(name="eth0", addresses=[f"192.168.7.{10 + index}/24"]),
    ]
    defaults = {
        "interfaces": nics,
        "env": {"GLOO_SOCKET_IFNAME": "eth0"},
        "master_address": "192.168.7.10",
        "master_port": 29500,
        "launcher": Process(pid=1, state="running"),
        "idle_seconds": 5,
    }
    return Node(node=index, host=f"node{index}", **defaults | fields)


def write_ranks(folder: Path, ranks: list[dict[str, Any]], per_node: int = 2) -> Path:
    """Each rank is given as the fields of its record, with the contents of its files in place of their names."""
    for index, first in enumerate(range(0, len(ranks), per_node)):
        home = folder / f"node{index}"
        home.mkdir(parents=True, exist_ok=True)
        records = [_write_rank(home, rank, ranks[rank]) for rank in range(first, min(first + per_node, len(ranks)))]
        fine = all(record.exit_code == 0 for record in records)
        launcher = Process(pid=1, state="exited", exit_code=0) if fine else Process(pid=1, state="running")
        write_node(home, machine(index, ranks=records, launcher=launcher, world_size=len(ranks)))
    return folder


def _write_rank(home: Path, rank: int, fields: dict[str, Any]) -> Rank:
    stack = [f'  File "{file}", line {line} in {name}\n' for file, line, name in fields.get("stack") or ()]
    contents = {
        "dump": fields.get("dump") and pickle.dumps(fields["dump"], protocol=2),
        "stack": stack and "".join(["Thread 0x1 (most recent call first):\n", *stack]).encode(),
        "log": fields.get("log", "started\n").encode(),
    }
    for kind, content in contents.items():
        if content:
            (home / f"rank{rank}.{kind}").write_bytes(content)
    names = {kind: f"rank{rank}.{kind}" if content else None for kind, content in contents.items()}
    return Rank(rank=rank, pid=100 + rank, **fields | names)


def examine_folder(folder: Path) -> tuple[list[Finding], list[str]]:
    """Without the consequences."""
    diagnosis = detect.diagnose([folder])
    return [one for one in diagnosis.findings if one.role != "consequence"], diagnosis.problems


def findings(folder: Path) -> list[Finding]:
    found, problems = examine_folder(folder)
    assert problems == []
    return found


def blamed(folder: Path) -> list[tuple[str, list[int]]]:
    return [(finding.kind, finding.ranks) for finding in findings(folder)]


def ddp(steps: int = 6) -> list[Op]:
    """The calls of a DDP job: its constructor's, then each step's, with the buckets rebuilt in the second."""
    program = [Op("all_gather", 5, 1, dtype="Long"), Op("broadcast", 5, 6, dtype="Long"), Op("broadcast", 5, 20)]
    for step in range(steps):
        program += [Op("broadcast", 10, 3, dtype="Int"), Op("broadcast", 10, 1, dtype="Int")] if step == 1 else []
        program += [Op("all_reduce", 11, 20), Op("barrier", 13)]
    return program


def position(program: list[Op], name: str, occurrence: int) -> int:
    return [index for index, op in enumerate(program) if op.name == name][occurrence - 1]


def without(program: list[Op], name: str, occurrence: int) -> list[Op]:
    index = position(program, name, occurrence)
    return program[:index] + program[index + 1 :]


def until(program: list[Op], name: str, occurrence: int) -> list[Op]:
    return program[: position(program, name, occurrence)]


def pipeline(replicas: int, stages: int, steps: int = 4) -> tuple[list[list[Op]], dict[str, list[int]]]:
    """Programs and groups: sends down and up each pipeline, a reduction across replicas and along it, a barrier."""
    ranks = list(range(replicas * stages))
    groups = {f"p{index}": ranks[index * stages : (index + 1) * stages] for index in range(replicas)}
    groups |= {f"r{stage}": ranks[stage::stages] for stage in range(stages)}
    programs = []
    for rank in ranks:
        stage, line = rank % stages, f"p{rank // stages}"
        step = [Op("recv", 10, group=line, peer=rank - 1)] if stage else []
        if stage < stages - 1:
            step += [Op("send", 12, group=line, peer=rank + 1), Op("recv", 13, group=line, peer=rank + 1)]
        step += [Op("send", 15, group=line, peer=rank - 1)] if stage else []
        step += [Op("all_reduce", 20, 64, f"r{stage}"), Op("all_reduce", 22, 1, line), Op("barrier", 25)]
        programs.append(step * steps)
    return programs, groups
