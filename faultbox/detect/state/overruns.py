"""Judge a job in which Gloo aborted a rank for receiving more bytes than it expected.

That rank leaves no dump, so its call cannot be compared. It may be the culprit or a victim, and the history of the
ranks that it met says which.
"""

from collections import Counter
from collections.abc import Iterator

from faultbox.detect.job import Failure, JobLaunch, Member, conclude, few
from faultbox.detect.job.calls import Call, Signature
from faultbox.detect.state.divergence import MISMATCH, WENT_ON
from faultbox.detect.state.history import History
from faultbox.detect.state.waits import Waits
from faultbox.model.findings import Quote

_LATEST_CALLS = 4  # About one step of a small job.


def _overrun(member: Member) -> Quote | None:
    quotes = (quote for failure in member.fatal for quote in failure.finding.evidence)
    return None if member.dumps else next((quote for quote in quotes if "op.preamble.length" in quote.text), None)


def overruns(job: JobLaunch, waits: Waits) -> Iterator[Failure]:
    aborted = [member for member in job.members.values() if _overrun(member)]
    survivors = [member for member in job.members.values() if member.calls]
    if not aborted or not survivors or waits.out_of_step:
        return
    quotes = list(filter(None, map(_overrun, few(aborted))))
    odd = {member: (due, member.calls[-1]) for member in survivors if (due := _due_instead(member.calls))}
    if len(odd := odd or _oversized_before_last(survivors)) == 1:
        [(culprit, (due, call))] = odd.items()
        made, culprits, waiting = call.signature, [culprit], list(job.members.values())
        skipped = due.site != made.site and History(culprit.calls[:-1]).followed(due, made, within=1)
        summary = f"{culprit} called {made} where in earlier steps it had called {due}."
        quotes.insert(0, culprit.quote_call(call, "entered"))
    elif not odd and len(survivors) == len(job.members) - 1 and _kept_to_their_routine(survivors):
        witness = max(survivors, key=lambda member: member.calls[-1].sequence)
        due = witness.calls[-1].signature
        # DDP and FSDP size their own calls alike on every rank, so a rank that expected less was in another.
        skipped = due.is_torchs
        deed = "was in a later call, and had skipped" if skipped else "expected less data than the other ranks sent in"
        summary = f"{aborted[0]} {deed} {due}."
        culprits, waiting, quotes = aborted, survivors, [*quotes, witness.quote_call(witness.calls[-1], "entered")]
    else:
        return
    rule = WENT_ON if skipped else MISMATCH
    yield conclude(rule, "medium", summary, quotes, culprits, waiting, op=due.function, group=due.group.name)


def _kept_to_their_routine(survivors: list[Member]) -> bool:
    """One survivor is no majority, unless all that it did of late was routine."""
    calls = survivors[0].calls
    latest = [(History(calls[:at]), calls[at].signature) for at in range(len(calls))[-_LATEST_CALLS:]]
    usual = len(survivors) > 1 or all(history.made(call) or call.is_torchs for history, call in latest)
    return usual and len({member.calls[-1].group for member in survivors}) == 1


def _oversized_before_last(survivors: list[Member]) -> dict[Member, tuple[Signature, Call]]:
    """A sender needs no answer, so it may finish the call that aborts its peer and fail only in the next."""
    odd = {}
    for member in survivors:
        calls = member.calls[:-1]
        if calls and (due := _due_instead(calls)) and due.site and due.site == calls[-1].signature.site:
            odd[member] = due, calls[-1]
    return odd if len(odd) == 1 else {}


def _due_instead(calls: list[Call]) -> Signature | None:
    """What a rank's earlier steps predict, if the last of these calls was something else.

    DDP makes some calls only once, as it starts and as it rebuilds its buckets. Those are never due again.
    And a run of one call is known to be over only if an earlier one, which began in the same way, was no longer.
    """
    history, made = History(calls[:-1]), calls[-1].signature
    if made.site and not made.is_torchs and not history.made(made) and (same_line := history.occurrences(made)):
        return history.signatures[same_line[-1]]
    counts = Counter(reversed(history.signatures))
    due = max((one for one in counts if counts[one] > 1 or not one.is_torchs), key=history.predicts, default=None)
    if due is None or history.predicts(due) <= history.repeats_at_end(made):
        return None
    return None if history.made(made) and history.predicts(made) == history.predicts(due) else due
