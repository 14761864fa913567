"""Ask the detectors in order of how direct their evidence is, so that a later one never blames a victim."""

from collections.abc import Sequence

from msgspec.structs import replace

from faultbox.detect.state.absentees import absentees
from faultbox.detect.state.attempt import Attempt
from faultbox.detect.state.cycles import cycles
from faultbox.detect.state.devices import shared_devices
from faultbox.detect.state.divergence import divergences
from faultbox.detect.state.hangs import unexplained_hang
from faultbox.detect.state.identities import shared_ranks
from faultbox.detect.state.interfaces import wrong_interfaces
from faultbox.detect.state.network import links_down, stuck_connections
from faultbox.detect.state.overruns import overruns
from faultbox.detect.state.processes import signalled
from faultbox.detect.state.ras import by_ras_reports
from faultbox.detect.state.rewind import rewind
from faultbox.detect.state.startup import failed_startup
from faultbox.detect.state.stragglers import stragglers
from faultbox.detect.state.transfers import blocked_transfers, skipped_transfers, went_on_to_a_transfer
from faultbox.detect.state.waits import Waits
from faultbox.model.findings import Finding


def judge_launch(attempts: Sequence[Attempt]) -> list[Finding]:
    """The last attempt's findings, then whatever else the job met before its restarts."""
    *earlier, last = attempts
    found = _judge_attempt(last)
    settled = last.ended_well or bool(found) or any(member.raised for member in last.members.values())
    for number, job in enumerate(earlier):
        for one in _judge_attempt(job):
            if not any((one.kind, one.ranks) == (known.kind, known.ranks) for known in found):
                one = replace(one, facts={**one.facts, "attempt": number})
                found.append(replace(one, role="warning") if settled else replace(one, confidence="low"))
    return found


def _judge_attempt(job: Attempt) -> list[Finding]:
    rewind(job)
    split = divergences(job)
    found = [one for _, findings in split.values() for one in findings] or overruns(job)
    if job.in_trouble:
        found += _failures(job, Waits(job, {group: sequence for group, (sequence, _) in split.items()}), found)
    return found + stragglers(job)


def _failures(job: Attempt, waits: Waits, diverged: list[Finding]) -> list[Finding]:
    if twins := shared_ranks(job):
        return twins
    broken = links_down(job, waits)
    setup = [*wrong_interfaces(job), *shared_devices(job), *failed_startup(job, link_is_down=bool(broken))]
    deaths = signalled(job, waits)
    # Gloo aborts the rank that gets more bytes than it expects, and NCCL's watchdog the one that waits.
    if diverged or by_ras_reports(job, waits):
        deaths = [one for one in deaths if one.facts["signal"] != "SIGABRT"]
    found = setup + deaths + broken
    disturbed = bool(found) or any(map(waits.raised_by_itself, job.members.values()))
    explained = {job.members[rank] for one in diverged + deaths for rank in one.ranks}
    found += absentees(job, waits, explained, disturbed or bool(diverged))
    if found or diverged or disturbed:
        return found
    for explain in (
        skipped_transfers,
        went_on_to_a_transfer,
        cycles,
        stuck_connections,
        by_ras_reports,
        blocked_transfers,
    ):
        if found := explain(job, waits):
            return found
    return unexplained_hang(job, waits)
