"""Bring all ranks' calls back to the moment of the earliest dump.

From torch 2.15, a rank that times out dumps by itself, and then aborts its call. What it had queued behind that call
then runs, which frees its peers one after another. Their later dumps would hide the deadlock that all were in.
"""

from faultbox.detect.job.launch import JobLaunch
from faultbox.detect.job.processes import Member
from faultbox.detect.state.dumps import Call

# No rank can finish one of these before every rank has begun it.
_NEEDS_EVERY_RANK = ("barrier", "all_reduce", "all_gather", "reduce_scatter")


def rewind(job: JobLaunch) -> None:
    """A call that one member had not begun is pending in all, and so is what each issued after it."""
    not_begun = [call for member in job.members.values() for call in _queued(member)]
    settled = set()
    while not_begun:
        call = not_begun.pop()
        group = call.signature.group
        if (group, call.sequence) in settled or not call.signature.op.startswith(_NEEDS_EVERY_RANK):
            continue
        settled.add((group, call.sequence))
        for member in job.groups[group]:
            own = member.collectives.get(group, {}).get(call.sequence)
            if own is None or member.exit_code == 0:
                continue
            later = [other for other in _on_nccl(member) if other.issued_at > own.issued_at]
            if own.pending:  # Those on another stream may rightly have overtaken it, but then in all their ranks.
                later = [other for other in later if _is_pending_somewhere(job, other)]
            for freed in (own, *later):
                freed.pending = True
            not_begun += later


def _is_pending_somewhere(job: JobLaunch, call: Call) -> bool:
    group = call.signature.group
    records = (member.collectives.get(group, {}).get(call.sequence) for member in job.groups[group])
    return call.signature.peer is None and any(record and record.pending for record in records)


def _on_nccl(member: Member) -> list[Call]:
    return [call for call in member.calls if call.signature.group.backend == "nccl"]


def _queued(member: Member) -> list[Call]:
    """Those behind the one that it is stuck in."""
    return [call for call in _on_nccl(member) if call.pending][1:]
