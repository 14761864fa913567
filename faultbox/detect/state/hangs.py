"""Say what can still be said of a hang that no record explains."""

from collections import defaultdict

from faultbox.detect.job.conclusions import conclude, few, named
from faultbox.detect.job.failures import Failure
from faultbox.detect.job.launch import JobLaunch
from faultbox.detect.job.processes import Member
from faultbox.detect.rules.coded import CodedRule
from faultbox.detect.state.absentees import STALLED
from faultbox.detect.state.stacks import Stack
from faultbox.detect.state.waits import Waits
from faultbox.plumbing.text import numbered

IN_INIT = CodedRule(
    "stuck-in-init",
    "init-hang",
    "Check that every node was started and can reach the master's port and its peers. NCCL_DEBUG=INFO and "
    "TORCH_CPP_LOG_LEVEL=INFO show how far each rank gets.",
)
ALL_WAITING = CodedRule(
    "all-ranks-waiting",
    "collective-timeout",
    "No rank is seen to be missing or different, so suspect the network or a device. Collect every rank's dump and "
    "stack, and each host's `dmesg`.",
)


def unexplained_hang(job: JobLaunch, waits: Waits) -> list[Failure]:
    stacks = {member: stack for member in job.members.values() if (stack := member.failed_wait or member.stack)}
    waiting = waits.held_up
    if not job.communicated() and stacks and all(map(_initialising, stacks.values())):
        return [_in_init(stacks)]
    if not job.groups and job.idle_seconds and (odd := _odd_ones_out(job, stacks)):
        return [odd]
    if stuck := [member for member in waiting if member.pending or member.blocked_at]:
        elsewhere = [rank for rank, member in job.members.items() if not member.process and not member.dumps]
        return [_all_waiting(stuck, elsewhere)]
    return []


def _initialising(stack: Stack) -> bool:
    names = [frame.function for frame in stack.frames[:3]]
    return stack.joining or any(name == "init" or name.startswith(("init_", "_verify_param")) for name in names)


def _in_init(stacks: dict[Member, Stack]) -> Failure:
    first = next(iter(stacks.values()))
    return conclude(
        IN_INIT,
        "medium",
        f"{named(stacks)} never got through initialisation at {first.place}.",
        basis="inferred",
        waiting=stacks,
        evidence=[stacks[member].quote for member in few(stacks)],
        location=str(first.place),
    )


def _odd_ones_out(job: JobLaunch, stacks: dict[Member, Stack]) -> Failure | None:
    """With stacks alone: ranks that wait for each other gather on one line, and the one they need is elsewhere."""
    lines: dict[tuple[int, str], list[Member]] = defaultdict(list)
    for member, stack in stacks.items():
        if member.alive:
            lines[stack.frames[0].line, stack.frames[0].function].append(member)
    if not lines or all(member.blocked_at for member in stacks):
        return None
    crowd, *rest = sorted(lines.values(), key=len, reverse=True)
    outnumbered = bool(rest) and len(crowd) > len(rest[0])
    odd = [member for members in rest for member in members] if outnumbered else []
    if len(job.members) == 1:
        odd, crowd = crowd, []
    places = [
        f"{named(members)} stood at {stacks[members[0]].place}" for members in filter(None, [*rest[:3], crowd or odd])
    ]
    return conclude(
        STALLED if odd or rest else ALL_WAITING,
        "medium" if odd else "low",
        f"{', and '.join(places)}, with no progress for {job.idle_seconds:.0f} s.",
        basis="inferred",
        culprits=odd,
        waiting=crowd if odd else stacks,
        evidence=[stacks[members[0]].quote for members in filter(None, [*rest[:3], crowd or odd])],
        location=str(stacks[odd[0]].place) if odd else None,
    )


def _all_waiting(stuck: list[Member], elsewhere: list[int]) -> Failure:
    unseen = f" There is no evidence from {numbered('rank', elsewhere)}." if elsewhere else ""
    call = next((member.pending[0] for member in stuck if member.pending), None)
    evidence = [member.quote_call(member.pending[0], "waited in") for member in few(stuck) if member.pending]
    evidence += [stack.quote for member in few(stuck) if (stack := member.blocked_at)]
    return conclude(
        ALL_WAITING,
        "low",
        f"{named(stuck)} waited in "
        f"{call.signature.function if call else 'a call to the other ranks'}, "
        f"and nothing shows what held it up.{unseen}",
        basis="inferred",
        waiting=stuck,
        evidence=evidence,
        op=call.signature.function if call else None,
    )
