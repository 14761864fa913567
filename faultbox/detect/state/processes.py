"""Judge ranks that a signal ended. Most such ends are a victim's: the launcher's SIGTERM, the watchdog's SIGABRT."""

from typing import Any

from faultbox.detect.job.conclusions import conclude
from faultbox.detect.job.failures import Failure
from faultbox.detect.job.launch import JobLaunch
from faultbox.detect.job.processes import Member
from faultbox.detect.rules.coded import CodedRule
from faultbox.detect.state.ras import by_ras_reports
from faultbox.detect.state.waits import Waits
from faultbox.model.findings import Confidence, Quote
from faultbox.model.kinds import ENDS, OWN
from faultbox.model.signals import ASKED_TO_STOP, CRASHES, SIGABRT, SIGKILL, SIGNAL_NAMES

KILLED = CodedRule(
    "exit-sigkill",
    "rank-killed",
    "Look in the host's `dmesg` for the out-of-memory killer, and in the scheduler's log for a limit or an eviction.",
)
CRASHED = CodedRule(
    "exit-crash",
    "rank-crashed",
    "Run again with PYTHONFAULTHANDLER=1, or open the core file, to see which native code failed.",
)
INTERRUPTED = CodedRule(
    "exit-first-signal",
    "interrupted",
    "The signal came from outside the job. Look in the scheduler's log for a preemption or a time limit.",
)
EXITED = CodedRule("exit-status", "user-exception", "Find that rank's output, which may lie in a file of its own.")

# torchrun follows its SIGTERM with SIGKILL after 30 seconds. Other launchers wait less, but none less than this.
_LAUNCHER_GRACE_SECONDS = 5
_TOGETHER_SECONDS = 0.02  # One signal to a whole node ends its ranks within this time.
_CLOCKS_AGREE_SECONDS = 1


def read_exits(job: JobLaunch, waits: Waits) -> None:
    """Add to each rank's record how it ended, and who ended it."""
    failed = [member for member in job.members.values() if member.exit_code]
    raisers = list(filter(waits.raised_by_itself, job.members.values()))
    complainers = {one.process for one in job.fatal if one.nature not in ("died", *ENDS)}
    has_hung = bool(waits.out_of_step or by_ras_reports(job, waits))  # Then watchdogs abort the ranks that wait.
    deaths: dict[Member, Failure] = {}
    for member in failed:
        number = _signal(member)
        if number == SIGABRT and member.pending:  # The watchdog aborted its call, and it tripped over what that left.
            for error in (one for one in member.fatal if one.nature == "raised"):
                error.nature = "ended"
        if number == SIGKILL:  # Ray ends a rank at once when it has lost a peer.
            member.ended_by_launcher |= bool(member.failed_wait) or _earlier_on_node(
                member, failed, _LAUNCHER_GRACE_SECONDS
            )
            if not member.ended_by_launcher:
                deaths[member] = _report(waits, KILLED, "high", member)
        elif number in CRASHES and number != SIGABRT:
            deaths[member] = _report(waits, CRASHED, "high", member)
        elif number == SIGABRT and not has_hung and _aborted_by_itself(member, failed, waits):
            # A watchdog says why it aborts its rank. One that aborted without a complaint did so by itself.
            is_unprovoked = all(one and one.ranks and one is not member for one in complainers)
            deaths[member] = _report(waits, CRASHED, "medium" if is_unprovoked else "low", member)
            deaths[member].nature = "died" if is_unprovoked else "ended"
    if not (deaths or raisers):
        stopped = (one for one in failed if one.exit_code in ASKED_TO_STOP and not one.raised)
        deaths = {one: _report(waits, INTERRUPTED, "medium", one) for one in stopped if _stopped_first(one, failed)}
    for member, death in deaths.items():
        member.suffer(death)
    for member in raisers if not any(one.nature in OWN for one in job.fatal) else ():
        if not member.fatal:
            member.suffer(_unknown_error(waits, member))


def _unknown_error(waits: Waits, member: Member) -> Failure:
    code = member.exit_code if (member.exit_code or 0) > 0 else None
    deed = f"exited with status {code}" if code else "raised an exception"
    found = _of(
        member,
        waits,
        EXITED,
        "low",
        f"{deed}, for a reason that no rule knows.",
        member.quote_process(deed),
        exit_code=code,
    )
    found.basis = "recorded"  # Only the reason is in doubt.
    return found


def _signal(member: Member) -> int:
    """Python reports a signal as a negative code, and a shell adds 128 to it."""
    code = member.exit_code or 0
    return -code if code < 0 else max(0, code - 128)


def _earlier_on_node(member: Member, failed: list[Member], by: float) -> bool:
    """Only times from one node are compared, since clocks differ, and a launcher ends only its own ranks."""
    return member.ended_at is not None and any(
        other.machine is member.machine and other.ended_at is not None and other.ended_at < member.ended_at - by
        for other in failed
    )


def _aborted_by_itself(member: Member, failed: list[Member], waits: Waits) -> bool:
    # A rank that gave up on a peer may abort in the watchdog, or as its threads are torn down.
    if member.dumps or waits.is_waiting(member):
        return False
    return not _earlier_on_node(member, failed, by=0)


def _stopped_first(member: Member, failed: list[Member]) -> bool:
    others = [other for other in failed if other.exit_code not in ASKED_TO_STOP]
    if member.ended_at is None:
        return not others
    if _earlier_on_node(member, others, by=0) or _earlier_on_node(member, failed, by=_TOGETHER_SECONDS):
        return False
    # An elastic launcher also ends its ranks when another node's have failed.
    return not any(
        other.ended_at is not None and other.ended_at < member.ended_at - _CLOCKS_AGREE_SECONDS for other in others
    )


def _report(waits: Waits, rule: CodedRule, confidence: Confidence, member: Member) -> Failure:
    name = SIGNAL_NAMES[_signal(member)]
    evidence = member.quote_process(f"was ended by {name}")
    evidence += [member.stack.quote] if rule is CRASHED and member.stack else []
    deed = f"died of {name}{', before anything else had failed' * (rule is INTERRUPTED)}."
    return _of(member, waits, rule, confidence, deed, evidence, signal=name)


def _of(
    member: Member,
    waits: Waits,
    rule: CodedRule,
    confidence: Confidence,
    deed: str,
    evidence: list[Quote],
    **facts: Any,
) -> Failure:
    found = conclude(
        rule, confidence, f"{member} {deed}", culprits=[member], waiting=waits.held_up, evidence=evidence, **facts
    )
    found.deed = deed
    return found
