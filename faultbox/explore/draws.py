"""Which faults can hurt a job, and a seeded choice of one with its culprit and its moment."""

import random
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from faultbox.faults import Need, fault_types
from faultbox.model.job import Job
from faultbox.model.recovery import Bounds, Recovery
from faultbox.node.protocol import DDP, LASTING_SAVE, OPS, SAVE, STEP

Keys = dict[str, Any]  # Of one fault, as in a scenario file.

_WITH_TENSORS = ("all_reduce", "broadcast", "all_gather")
_DEATHS = ("kill-rank", "segfault-rank", "raise-exception")
_HANGS = ("stall-rank", "freeze-rank", "hold-gil")
_OUTAGES = ("link-down", "partition")


@dataclass(frozen=True)
class KnownJob:
    """A job, with what a run of it with no fault has shown."""

    job: Job
    calls: Mapping[int, Mapping[str, int]]  # By rank: its steps, its saves and its own collectives.
    offers: frozenset[Need]
    recovery: Recovery | None

    def fewest(self, op: str) -> int:
        return min((self.calls.get(rank, {}).get(op, 0) for rank in range(self.job.world_size)), default=0)

    @property
    def saves_lastingly(self) -> bool:
        """To a file that outlives the run."""
        return any(calls.get(LASTING_SAVE) for calls in self.calls.values())

    @property
    def repeated_ops(self) -> list[str]:
        """Those that every rank calls often enough for one to be neither among the first nor the last."""
        return [op for op in OPS if self.fewest(op) >= 3 and op not in ("send", "recv", "isend", "irecv")]

    def occurrences(self, op: str) -> range:
        """From the second step on. In the first, nothing tells a call that was skipped from one that was changed."""
        count = self.fewest(op)
        return range(min(count - 1, max(1, count // max(1, self.fewest(STEP))) + 1), count)


def types_that_can_hurt(known: KnownJob) -> list[str]:
    job, trains = known.job, known.fewest(STEP) >= 2
    has_peers, has_moments = job.world_size > 1, trains or bool(known.repeated_ops)
    waits_for_peers = has_peers and (bool(known.repeated_ops) or known.fewest(DDP) > 0 or not job.is_users_own)
    has_tensors = any(op in _WITH_TENSORS for op in known.repeated_ops)
    if known.recovery is None:
        applies = {
            (*_DEATHS, "limit-memory", "exhaust-gpu-memory"): has_moments,
            _HANGS: has_moments and waits_for_peers,
            _OUTAGES: has_moments and waits_for_peers and job.nodes > 1,
            ("skip-collective",): has_peers and bool(known.repeated_ops),
            ("swap-op", "wrong-shape", "wrong-dtype"): has_peers and has_tensors,
            ("skip-backward",): has_peers and trains and known.fewest(DDP) > 0,
            ("unused-parameter", "mark-ready-twice"): known.fewest(STEP) >= 3
            and job.workload in (None, "ddp")
            and not job.is_users_own,
            ("nan-gradient",): trains and not job.is_users_own and job.workload in (None, "ddp"),
            ("occupy-port", "wrong-interface", "duplicate-rank"): has_peers and job.command is None,
            ("absent-node",): job.nodes > 1 and job.command is None,
        }
    else:
        fewest, most = _restarts_wanted(known)
        applies = {
            _DEATHS: has_moments and most > 0,
            ("stall-rank", "freeze-rank"): has_moments and waits_for_peers and most > 0 and job.timeout is not None,
            _OUTAGES: has_moments and job.nodes > 1 and fewest == 0,
        }
    types = fault_types()
    possible = (types[name] for names, can in applies.items() for name in names if can)
    return sorted(
        fault.type()
        for fault in possible
        if fault.needs <= known.offers and not (known.saves_lastingly and getattr(fault, "spoils_values", False))
    )


def _restarts_wanted(known: KnownJob) -> tuple[int, int]:
    wanted = known.recovery.restarts if known.recovery else None
    allowed = known.job.max_restarts if known.job.command is None else 1
    if isinstance(wanted, int):
        return wanted, wanted
    bounds = wanted or Bounds()
    return int(bounds.at_least or 0), allowed if bounds.at_most is None else min(allowed, int(bounds.at_most))


def draw(known: KnownJob, types: Collection[str], seed: int, number: int) -> list[Keys]:
    """Each run has a generator of its own, so a shorter campaign is the start of a longer one."""
    chance = random.Random(f"{seed}/{number}")
    first = _one(known, chance.choice(sorted(types)), chance)
    fatal = sorted(set(types) - set(_OUTAGES))
    if known.recovery is None or first["type"] not in fatal:
        return [first]
    fewest, most = _restarts_wanted(known)
    # How many steps a resumed job has left is its own affair, so a later attempt is hit in its first.
    later = [
        {"type": chance.choice(fatal), "rank": chance.randrange(known.job.world_size), "step": 1, "attempt": attempt}
        for attempt in range(1, chance.randint(max(1, fewest), most) if known.fewest(STEP) else 1)
    ]
    return [first, *later]


def _one(known: KnownJob, name: str, chance: random.Random) -> Keys:
    job = known.job
    rank, node = chance.randrange(job.world_size), chance.randrange(job.nodes)

    def step(first: int = 1, spare: int = 1) -> Keys:
        """After the last there may be nothing left to hurt."""
        return {"step": chance.randint(first, max(first, known.fewest(STEP) - spare))}

    def call(ops: Collection[str] = OPS) -> Keys:
        op = chance.choice([op for op in known.repeated_ops if op in ops])
        return {"op": op, "occurrence": chance.choice(known.occurrences(op))}

    def moment() -> Keys:
        ways = [step] * 2 * (known.fewest(STEP) >= 2) + [call] * bool(known.repeated_ops)
        return chance.choice(ways)()

    def death() -> Keys:
        savers = [
            saver for saver, calls in sorted(known.calls.items()) if calls.get(SAVE) and LASTING_SAVE not in calls
        ]
        if name != "kill-rank" or not savers or chance.random() < 0.5:
            return {"rank": rank, **moment()}
        saver = chance.choice(savers)
        return {"rank": saver, "during": "save", "occurrence": chance.randint(1, known.calls[saver][SAVE])}

    def swap() -> Keys:
        keys = call(_WITH_TENSORS)
        return {"rank": rank, **keys, "instead": chance.choice([op for op in _WITH_TENSORS if op != keys["op"]])}

    heals = {} if known.recovery is None else {"for_seconds": chance.choice([0.2, 0.5, 1.0])}
    ways: dict[tuple[str, ...], Callable[[], Keys]] = {
        (*_DEATHS, *_HANGS, "limit-memory", "exhaust-gpu-memory"): death,
        _OUTAGES: lambda: {"node": node, **moment(), **heals},
        ("skip-collective",): lambda: {"rank": rank, **call()},
        ("wrong-shape", "wrong-dtype"): lambda: {"rank": rank, **call(_WITH_TENSORS)},
        ("swap-op",): swap,
        ("skip-backward",): lambda: {"rank": rank, **step(first=min(3, known.fewest(STEP)))},
        ("unused-parameter",): lambda: step(spare=2),
        ("mark-ready-twice", "nan-gradient"): lambda: {"rank": rank, **step()},
        ("occupy-port",): dict,
        ("wrong-interface",): lambda: {"node": node, "interface": "ib9"},
        ("duplicate-rank",): lambda: dict(
            zip(("rank", "same_as"), chance.sample(range(job.world_size), 2), strict=True)
        ),
        ("absent-node",): lambda: {"node": chance.randrange(1, max(2, job.nodes))},
    }
    return {"type": name, **next(way for names, way in ways.items() if name in names)()}
