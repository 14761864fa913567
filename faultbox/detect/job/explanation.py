"""Tell what became of each process, from each cause to what followed from it."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import TypeVar

from faultbox.detect.job.failures import Failure
from faultbox.detect.job.findings import why_a_cause
from faultbox.detect.job.processes import Member, ProcessRecord
from faultbox.detect.job.roles import Outcome
from faultbox.model.findings import Account
from faultbox.plumbing.text import numbered

T = TypeVar("T")

_EARLIER_LAUNCHES = 3  # A job may have been restarted hundreds of times.
_WORDS = 80  # Characters of a process's own line.
_DEEDS = {
    "timed out": "timed out",
    "stuck": "was found waiting",
    "lost a peer": "lost a peer",
    "unreached": "could not reach its peers",
    "told to stop": "was told to stop",
    "cleaned up": "was ended by its launcher",
}


def explain(outcomes: Sequence[Outcome], after: Sequence[Account] = ()) -> list[Account]:
    accounts = list(after)
    for number, outcome in list(enumerate(outcomes, 1))[::-1][: _EARLIER_LAUNCHES + 1]:
        followers: dict[Failure, list[Failure]] = defaultdict(list)
        for failure, link in outcome.links.items():
            followers[link.source].append(failure)
        _add(accounts, number, outcome, followers, outcome.causes, None)
        if number < len(outcomes):  # Only the last launch has causes.
            for account in (one for one in accounts if (one.launch, one.role) == (number, "cause")):
                account.role, account.link = "warning", "It ended this launch, and the job was started again."
        told = {rank for one in (*outcome.causes, *outcome.launch.fatal) for rank in one.ranks}
        rest = [member for member in outcome.launch.members.values() if member.rank not in told]
        for members in _alike([(member, _state(member)) for member in rest]):
            ranks = sorted(member.rank for member in members)
            account = Account(launch=number, who=numbered("rank", ranks), ranks=ranks, record=_state(members[0]))
            cause = next((one for one in outcome.causes if ranks[0] in one.finding.waiting_ranks), None)
            if cause and cause.finding.waiting_ranks and not cause.process:
                account.follows = next(
                    at for at, one in enumerate(accounts) if (one.launch, one.kind) == (number, cause.finding.kind)
                )
                account.link = f"It waited for a peer that never came, because of {cause}."
            accounts.append(account)
    return accounts


def _add(
    accounts: list[Account],
    number: int,
    outcome: Outcome,
    followers: dict[Failure, list[Failure]],
    failures: Sequence[Failure],
    parent: int | None,
) -> None:
    ordered = sorted(failures, key=lambda one: one.order)
    for group in _alike([(one, (one.finding.kind, one.identity, one.nature, bool(one.ranks))) for one in ordered]):
        first, ranks = group[0], sorted({rank for one in group for rank in one.ranks})
        link = outcome.links.get(first)
        accounts.append(
            Account(
                launch=number,
                who=numbered("rank", ranks) if ranks else _without_ranks(group),
                ranks=ranks,
                record=_record(first),
                kind=first.finding.kind,
                role="consequence" if link else "cause",
                follows=parent,
                link=link.reason.format(link.source) if link else why_a_cause(first, outcome),
            )
        )
        later = [
            one for failure in group for one in followers.get(failure, ()) if one in followers or not one.says_nothing
        ]
        _add(accounts, number, outcome, followers, later, len(accounts) - 1)


def _alike(keyed: Sequence[tuple[T, Hashable]]) -> Iterator[list[T]]:
    groups = defaultdict(list)
    for one, key in keyed:
        groups[key].append(one)
    return iter(groups.values())


def _without_ranks(group: Sequence[Failure]) -> str:
    processes = {one.process for one in group if one.process}
    if not processes:
        return ", ".join(group[0].finding.hosts) or "the job"
    return str(group[0].process) if len(processes) == 1 else f"{len(processes)} processes"


def _record(failure: Failure) -> str:
    facts, process = failure.finding.facts, failure.process
    if failure.nature in _DEEDS and process:
        deed = _DEEDS[failure.nature] + (f" in {facts['op']}" if "op" in facts else "")
    elif failure.nature in ("died", "ended") and process:
        status = facts.get("signal") or (f"status {facts['exit_code']}" if "exit_code" in facts else "an error")
        deed = f"ended with {status}"
    else:
        return _with_progress(failure.finding.summary, process)
    return _with_progress(f"{deed.capitalize()[0]}{deed[1:]}.", process if failure.is_own else None)


def _with_progress(words: str, process: ProcessRecord | None) -> str:
    return f"{words} Its last progress: {process.progress[:_WORDS]}" if process and process.progress else words


def _state(member: Member) -> str:
    """Of a rank that has no failure."""
    if member.end == "well":
        return "Ended well."
    if member.pending or member.blocked_at:
        return f"Waited in {member.pending[0].signature.function if member.pending else 'a call to its peers'}."
    if member.exit_code:
        return f"Reported no failure, and ended with status {member.exit_code}."
    return "Reported no failure, and was still running." if member.alive else "Reported no failure."
