"""Bring all ranks' calls back to the moment of the earliest dump.

From torch 2.15, a rank that times out dumps by itself, and then aborts its call. What it had queued behind that call
then runs, which frees its peers one after another. Their later dumps would hide the deadlock that all were in.
"""

from faultbox.detect.job import JobLaunch, Member
from faultbox.detect.job.calls import Call


def rewind(job: JobLaunch) -> None:
    """A call that one member had not begun is pending in all, and so is what each issued after it."""
    not_begun = [call for member in job.members.values() for call in _queued(member)]
    settled = set()
    while not_begun:
        call = not_begun.pop()
        if (call.group, call.sequence) in settled or not call.signature.needs_every_rank:
            continue
        settled.add((call.group, call.sequence))
        for member in job.groups[call.group]:
            if (own := member.call_in(call.group, call.sequence)) is None or member.exit_code == 0:
                continue
            later = [other for other in _on_nccl(member) if other.issued_at > own.issued_at]
            if own.pending:  # Those on another stream may rightly have overtaken it, but then in all their ranks.
                later = [other for other in later if _is_pending_somewhere(job, other)]
            for freed in (own, *later):
                freed.pending = True
            not_begun += later


def _is_pending_somewhere(job: JobLaunch, call: Call) -> bool:
    records = (member.call_in(call.group, call.sequence) for member in job.groups[call.group])
    return call.signature.peer is None and any(record and record.pending for record in records)


def _on_nccl(member: Member) -> list[Call]:
    return [call for call in member.calls if call.group.backend == "nccl"]


def _queued(member: Member) -> list[Call]:
    """Those behind the one that it is stuck in."""
    return [call for call in _on_nccl(member) if call.pending][1:]
