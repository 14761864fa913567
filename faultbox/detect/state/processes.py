"""Judge ranks that a signal ended. Most such ends are a victim's: the launcher's SIGTERM, the watchdog's SIGABRT."""

from dataclasses import replace

from faultbox.detect.job import Failure, JobLaunch, Member, conclude
from faultbox.detect.state.waits import Waits
from faultbox.model.findings import Confidence
from faultbox.model.kinds import ENDS, OWN
from faultbox.model.signals import ASKED_TO_STOP, CRASHES, SIGABRT, SIGKILL, SIGNAL_NAMES

# torchrun follows its SIGTERM with SIGKILL after 30 seconds. Other launchers wait less, but none less than this.
_GRACE_SECONDS = 5
_TOGETHER_SECONDS = 0.02  # One signal to a whole node ends its ranks within this time.
_CLOCKS_AGREE_SECONDS = 1


def read_exits(job: JobLaunch, waits: Waits, has_hung: bool) -> None:
    """Add to each rank's record how it ended, and who ended it. In a hang, watchdogs abort the ranks that wait."""
    failed = [member for member in job.members.values() if member.exit_code]
    raisers = list(filter(waits.raised_by_itself, job.members.values()))
    complainers = {one.process for one in job.fatal if one.nature not in ("died", *ENDS)}
    deaths: dict[Member, Failure] = {}
    for member in failed:
        number = _signal(member)
        if number == SIGABRT and member.pending:  # The watchdog aborted its call, and it tripped over what that left.
            for error in (one for one in member.fatal if one.nature == "raised"):
                error.nature = "ended"
        if number == SIGKILL:  # Ray ends a rank at once when it has lost a peer.
            member.ended_by_launcher |= bool(member.failed_wait) or _earlier_on_node(member, failed, _GRACE_SECONDS)
            if not member.ended_by_launcher:
                deaths[member] = _death(waits, "exit-sigkill", "high", member)
        elif number in CRASHES and number != SIGABRT:
            deaths[member] = _death(waits, "exit-crash", "high", member)
        elif number == SIGABRT and not has_hung and _aborted_by_itself(member, failed, waits):
            # A watchdog says why it aborts its rank. One that aborted without a complaint did so by itself.
            is_unprovoked = all(one and one.ranks and one is not member for one in complainers)
            deaths[member] = _death(waits, "exit-crash", "medium" if is_unprovoked else "low", member)
            deaths[member].nature = "died" if is_unprovoked else "ended"
    if not (deaths or raisers):
        stopped = (one for one in failed if one.exit_code in ASKED_TO_STOP and not one.raised)
        deaths = {one: _death(waits, "exit-first-signal", "medium", one) for one in stopped if _was_first(one, failed)}
    for member, death in deaths.items():
        member.suffer(death)
    for member in raisers if not any(one.nature in OWN for one in job.fatal) else ():
        if not member.fatal:
            member.suffer(_unknown_error(waits, member))


def _signal(member: Member) -> int:
    """Python reports a signal as a negative code, and a shell adds 128 to it."""
    code = member.exit_code or 0
    return -code if code < 0 else max(0, code - 128)


def _earlier_on_node(member: Member, failed: list[Member], by: float) -> bool:
    """Only times from one node are compared, since clocks differ, and a launcher ends only its own ranks."""
    ends = [other.ended_at for other in failed if other.machine is member.machine and other.ended_at is not None]
    return member.ended_at is not None and any(end < member.ended_at - by for end in ends)


def _aborted_by_itself(member: Member, failed: list[Member], waits: Waits) -> bool:
    # A rank that gave up on a peer may abort in the watchdog, or as its threads are torn down.
    return not (member.dumps or waits.is_waiting(member) or _earlier_on_node(member, failed, by=0))


def _was_first(member: Member, failed: list[Member]) -> bool:
    others = [other for other in failed if other.exit_code not in ASKED_TO_STOP]
    if member.ended_at is None:
        return not others
    if _earlier_on_node(member, others, by=0) or _earlier_on_node(member, failed, by=_TOGETHER_SECONDS):
        return False
    # An elastic launcher also ends its ranks when another node's have failed.
    return not any(other.ended_at and other.ended_at < member.ended_at - _CLOCKS_AGREE_SECONDS for other in others)


def _death(waits: Waits, rule: str, confidence: Confidence, member: Member) -> Failure:
    name = SIGNAL_NAMES[_signal(member)]
    evidence = member.quote_process(f"was ended by {name}")
    evidence += [member.stack.quote] if rule == "exit-crash" and member.stack else []
    deed = f"died of {name}{', before anything else had failed' * (rule == 'exit-first-signal')}."
    found = conclude(rule, confidence, f"{member} {deed}", evidence, [member], waits.held_up, signal=name)
    return replace(found, deed=deed)


def _unknown_error(waits: Waits, member: Member) -> Failure:
    code = member.exit_code if (member.exit_code or 0) > 0 else None
    end = f"exited with status {code}" if code else "raised an exception"
    deed, evidence = f"{end}, for a reason that no rule knows.", member.quote_process(end)
    found = conclude("exit-status", "low", f"{member} {deed}", evidence, [member], waits.held_up, exit_code=code)
    return replace(found, deed=deed, basis="recorded")  # Only the reason is in doubt.
