"""Tell what became of each process, from each cause to what followed from it."""

from collections.abc import Sequence

from faultbox.detect.job import Failure, Member, ProcessRecord
from faultbox.detect.job.findings import why_a_cause
from faultbox.detect.job.roles import Outcome
from faultbox.model.findings import Account
from faultbox.plumbing.grouping import grouped
from faultbox.plumbing.text import numbered

_EARLIER_LAUNCHES = 3  # A job may have been restarted hundreds of times.
_WORDS = 80  # Characters of a process's own line.
_DEEDS = {
    "timed out": "Timed out",
    "stuck": "Was found waiting",
    "lost a peer": "Lost a peer",
    "unreached": "Could not reach its peers",
    "told to stop": "Was told to stop",
    "cleaned up": "Was ended by its launcher",
}


def explain(outcomes: Sequence[Outcome], accounts: list[Account]) -> None:
    """Add one job's accounts to those of any others."""
    for number, outcome in list(enumerate(outcomes, 1))[::-1][: _EARLIER_LAUNCHES + 1]:
        _add_failures(accounts, number, outcome, is_last=number == len(outcomes))
        _add_the_rest(accounts, number, outcome)


def _add_failures(accounts: list[Account], number: int, outcome: Outcome, is_last: bool) -> None:
    followers = grouped((link.source, failure) for failure, link in outcome.links.items())

    def add(failures: Sequence[Failure], parent: int | None) -> None:
        ordered = sorted(failures, key=lambda one: one.order)
        alike = grouped(((one.finding.kind, one.identity, one.nature, bool(one.ranks)), one) for one in ordered)
        for group in alike.values():
            first, ranks = group[0], sorted({rank for one in group for rank in one.ranks})
            who, kind = numbered("rank", ranks) if ranks else _without_ranks(group), first.finding.kind
            account = Account(launch=number, who=who, ranks=ranks, record=_record(first), kind=kind, follows=parent)
            if link := outcome.links.get(first):
                account.role, account.link = "consequence", link.reason.format(link.source)
            elif is_last:
                account.role, account.link = "cause", why_a_cause(first, outcome)
            else:
                account.role, account.link = "warning", "It ended this launch, and the job was started again."
            accounts.append(account)
            later = (one for failure in group for one in followers.get(failure, ()))
            add([one for one in later if one in followers or not one.says_nothing], len(accounts) - 1)

    add(outcome.causes, None)


def _add_the_rest(accounts: list[Account], number: int, outcome: Outcome) -> None:
    """The ranks that have no failure."""
    told = {rank for one in (*outcome.causes, *outcome.launch.fatal) for rank in one.ranks}
    rest = grouped((_state(member), rank) for rank, member in outcome.launch.members.items() if rank not in told)
    for state, ranks in rest.items():
        account = Account(launch=number, who=numbered("rank", ranks), ranks=sorted(ranks), record=state)
        cause = next((one for one in outcome.causes if min(ranks) in one.finding.waiting_ranks), None)
        if cause and not cause.process:
            account.follows = [(one.launch, one.kind) for one in accounts].index((number, cause.finding.kind))
            account.link = f"It waited for a peer that never came, because of {cause}."
        accounts.append(account)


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
        deed = f"Ended with {status}"
    else:
        return _with_progress(failure.finding.summary, process)
    return _with_progress(f"{deed}.", process if failure.is_own else None)


def _with_progress(words: str, process: ProcessRecord | None) -> str:
    return f"{words} Its last progress: {process.progress[:_WORDS]}" if process and process.progress else words


def _state(member: Member) -> str:
    if member.end == "well":
        return "Ended well."
    if member.pending or member.blocked_at:
        return f"Waited in {member.pending[0].signature.function if member.pending else 'a call to its peers'}."
    if member.exit_code:
        return f"Reported no failure, and ended with status {member.exit_code}."
    return "Reported no failure, and was still running." if member.alive else "Reported no failure."
