"""Find the first collective at which a group's members made different calls, and say who left the path.

Backends pair calls by their order alone. A rank that skips one therefore meets its peers with its next call, which
looks just like a mismatch; and NCCL may even complete the pair. Only the first difference counts, since everything
after it is out of step.
"""

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from faultbox.detect.job.conclusions import conclude, few, named
from faultbox.detect.job.failures import Failure
from faultbox.detect.job.launch import JobLaunch
from faultbox.detect.job.processes import Member
from faultbox.detect.rules.coded import CodedRule
from faultbox.detect.state.dumps import Call, Group, Signature
from faultbox.detect.state.history import History, alike
from faultbox.model.findings import Confidence, Quote

WENT_ON = CodedRule(
    "dump-went-on",
    "skipped-collective",
    "Every rank of a group must make the same calls in the same order. Look for a branch, a `continue` or a caught "
    "exception before that call which depends on the rank or on its data.",
)
MISMATCH = CodedRule(
    "dump-mismatch",
    "collective-mismatch",
    "Make every rank pass the same op, size and dtype. TORCH_DISTRIBUTED_DEBUG=DETAIL checks each call as it is made.",
)

_MOST_CAMPS = 8  # Where every rank made a call of its own, comparing them all would take long and single none out.
_CALLS_COMPARED = 3  # So many in a row do not fit a shift by chance.


class Camp(NamedTuple):
    """The ranks that made the same call, which is given as the first of them recorded it."""

    members: list[Member]
    call: Call

    @property
    def signature(self) -> Signature:
        return self.call.signature

    @property
    def ranks(self) -> str:
        return named(self.members)

    def history(self) -> History:
        return History.before(self.call, self.members[0].calls)

    def later(self, offset: int) -> Signature | None:
        call = self.members[0].collectives[self.signature.group].get(self.call.sequence + offset)
        return call.signature if call else None

    def quotes(self) -> list[Quote]:
        group, sequence = self.signature.group, self.call.sequence
        return [member.quote_call(member.collectives[group][sequence], "entered") for member in few(self.members)[:2]]


def first_splits(job: JobLaunch) -> dict[Group, list[Camp]]:
    """For each group whose members parted ways, the calls with which they did."""
    return {group: camps for group, members in job.groups.items() if (camps := _first_split(group, members))}


def divergences(splits: dict[Group, list[Camp]]) -> list[Failure]:
    found: list[Failure] = []
    for camps in sorted(splits.values(), key=lambda camps: camps[0].call.issued_at):
        out_of_step = {rank for one in found for rank in one.ranks}
        if out_of_step.isdisjoint(member.rank for camp in camps for member in camp.members):
            found += _judge(camps)
    return found


def _first_split(group: Group, members: list[Member]) -> list[Camp]:
    recorded = [member for member in members if group in member.collectives]
    payloads: set[tuple[int, str]] = set()
    for member in recorded:
        payloads.update([(number, call.signature.payload) for number, call in member.collectives[group].items()])
    numbers = sorted(number for number, _ in payloads)
    sequence = next((one for one, other in pairwise(numbers) if one == other), None)
    if sequence is None:
        return []
    camps: dict[str, Camp] = {}
    for member in recorded:
        if call := member.collectives[group].get(sequence):
            camps.setdefault(call.signature.payload, Camp([], call)).members.append(member)
    return sorted(camps.values(), key=lambda camp: -len(camp.members))


def _judge(camps: list[Camp]) -> list[Failure]:
    right = _right_camp(camps)
    if right is None:
        return [_undecided(camps)]
    by_rule: dict[CodedRule, list[Camp]] = defaultdict(list)
    sure = all(len(camp.members) != len(right.members) for camp in camps if camp is not right)  # A tie never is.
    for camp in camps:
        if camp is not right:
            rule, proven = _explain(right, camp)
            by_rule[rule].append(camp)
            sure = sure and proven
    return [_blame(rule, "high" if sure else "medium", right, wrong) for rule, wrong in by_rule.items()]


def _right_camp(camps: list[Camp]) -> Camp | None:
    """The camp whose call was the one due. The majority can be wrong: most ranks may skip what a few still call."""
    history = camps[0].history()
    predicted = [history.predicts(camp.signature) for camp in camps]
    if not predicted[0] and history.made(camps[0].signature):
        for camp, context in zip(camps, predicted, strict=True):
            if context > 1 and history.followed(camp.signature, camps[0].signature, within=1):
                return camp
    tied = [camp for camp in camps if len(camp.members) == len(camps[0].members)]

    def support(camp: Camp) -> tuple[int, ...]:
        others = [other for other in tied if other is not camp]
        return (
            history.predicts(camp.signature),
            any(_one_ahead(camp, other) for other in others),
            any(history.followed(camp.signature, other.signature, within=1) for other in others),
            any(_began_next_step(history, camp, other) for other in others),
            history.made(camp.signature),
        )

    if len(tied) == 2 and any(_may_be_its_first(history, one, other) for one, other in (tied, tied[::-1])):
        return None
    scores = [support(camp) for camp in tied[:_MOST_CAMPS]]
    return tied[scores.index(max(scores))] if scores.count(max(scores)) == 1 else None


def _may_be_its_first(history: History, new: Camp, usual: Camp) -> bool:
    """A call that comes only every so often, as logging does, looks the first time like one that a rank added."""
    if history.occurrences(new.signature) or not history.made(usual.signature) or not new.signature.site:
        return False
    if _one_ahead(new, usual) or _one_ahead(usual, new):
        return False
    last, site, due = history.signatures[-1].site, new.signature.site, usual.signature.site
    if last < due:
        return last < site < due
    # Below the loop's last call, a script has more often left its loop. Within one call to a framework, it has not.
    return new.signature.place == usual.signature.place and (site > last or site < due)


def _explain(right: Camp, wrong: Camp) -> tuple[CodedRule, bool]:
    """Whether the wrong camp skipped the call or made it differently, and whether that is more than likely."""
    due, made = right.signature, wrong.signature
    history = right.history()
    if _one_ahead(right, wrong) or history.followed(due, made, within=1):
        return WENT_ON, True
    if due.site and due.site == made.site:
        return MISMATCH, True
    if history.made(made) and (due.site or history.followed(due, made) or not history.made(due)):
        return WENT_ON, bool(due.site)
    if _began_next_step(history, right, wrong) or (made.site and history.occurrences(made)):
        return WENT_ON, True
    # No branch of the job's can put a barrier in the place of DDP's own call, which autograd makes with no stack.
    if made.op == "barrier" and made.site and (due.is_torchs or not due.site):
        return WENT_ON, False
    if not due.site or not made.site:
        first_barrier = due.op == "barrier" and not history.made(due)
        return (WENT_ON, False) if first_barrier else (MISMATCH, history.made(due) or due.op == made.op)
    if history.occurrences(due):
        # What lies below the loop's last call may be that call's `else`.
        end = history.loop_end()
        left_loop = made.site > end > () and (due.site < end or due.is_torchs or "barrier" in (due.op, made.op))
        return (WENT_ON, False) if left_loop else (MISMATCH, True)
    return (WENT_ON if _reads_as_next(due, made) else MISMATCH), False


def _one_ahead(right: Camp, wrong: Camp) -> bool:
    """Whether the wrong camp's calls are the right camp's from here on, less the first."""
    pairs = [(right.later(offset + 1), wrong.later(offset)) for offset in range(_CALLS_COMPARED)]
    fits = pairs[0][0] is not None and all(alike(one, other) for one, other in pairs if one and other)
    return fits and not _is_one_off(right, wrong)


def _is_one_off(odd: Camp, usual: Camp) -> bool:
    """Where a group repeats one call, any shift fits. A new size on that call's own line is then no extra call."""
    history, following = odd.history(), usual.later(1)
    if not odd.signature.site or odd.signature.site != usual.signature.site or history.made(odd.signature):
        return False
    return history.made(usual.signature) or bool(following and alike(following, usual.signature))


def _began_next_step(history: History, right: Camp, wrong: Camp) -> bool:
    """Whether, in the first step, one camp went down the program and the other back to the top of the loop."""
    if not history.signatures or not wrong.signature.site or history.occurrences(right.signature):
        return False
    return wrong.signature.site <= history.signatures[-1].site < right.signature.site


def _reads_as_next(due: Signature, made: Signature) -> bool:
    """With no history: whether the second call looks like what comes after the first, not like its `else`.

    How many lines part them says nothing. But a barrier stands between a program's parts, and in no call's place.
    """
    return made.site > due.site and "barrier" in (due.op, made.op)


def _blame(rule: CodedRule, confidence: Confidence, right: Camp, wrong: list[Camp]) -> Failure:
    culprits = [member for camp in wrong for member in camp.members]
    who = named(culprits)
    due, made = right.signature, wrong[0].signature
    where = f" at {due.place}" if due.place else ""
    if rule is WENT_ON:
        summary = f"{who} skipped the {due.function} that {right.ranks} called{where}, and went on to {made}."
    else:
        summary = f"{who} called {made} where {right.ranks} called {due}{where}."
    return conclude(
        rule,
        confidence,
        summary,
        culprits=culprits,
        waiting=right.members,
        evidence=[quote for camp in (*wrong[:3], right) for quote in camp.quotes()],
        op=due.function,
        group=due.group.name,
        sequence=right.call.sequence,
        instead=made.function if made.op != due.op else None,
        differs=_difference(due, made) if rule is MISMATCH else None,
    )


def _undecided(camps: list[Camp]) -> Failure:
    first, second = sorted(camps[:2], key=lambda camp: camp.signature.site)
    rule = WENT_ON if first.signature.op != second.signature.op and _explain(first, second)[0] is WENT_ON else MISMATCH
    calls = " and ".join(f"{camp.ranks} called {camp.signature}" for camp in camps[:4])
    return conclude(
        rule,
        "medium",
        f"{calls}. Neither a majority nor an earlier step shows which was due.",
        waiting=[member for camp in camps for member in camp.members],
        evidence=[quote for camp in camps[:4] for quote in camp.quotes()],
        op=first.signature.function,
        group=first.signature.group.name,
        sequence=first.call.sequence,
        differs=_difference(first.signature, second.signature) if rule is MISMATCH else None,
    )


def _difference(due: Signature, made: Signature) -> str:
    return "op" if due.op != made.op else "dtype" if due.dtypes[:1] != made.dtypes[:1] else "shape"
