"""Tell a restarted rank that dialled a dead peer's address from one whose network is set up wrongly.

The words are the same. But a refusal means that the host was reached and nothing listened on the port, and the launch
before had connected over the same interfaces.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from faultbox.detect.job.failures import Failure
from faultbox.detect.job.launch import JobLaunch
from faultbox.detect.rules.coded import CodedRule

STALE_STORE = CodedRule(
    "stale-store",
    "stale-store",
    "Give each attempt its own keys. With torchrun's c10d rendezvous, set TORCH_DISABLE_SHARE_RDZV_TCP_STORE=1. With "
    "the static rendezvous, which --master_addr and --node_rank choose, pass init_process_group a PrefixStore named "
    "after TORCHELASTIC_RESTART_COUNT. With any launcher, you can instead set --max-restarts=0, and let Slurm or "
    "Kubernetes start the whole job again.",
)
_SUMMARY = (
    "After the restart, a rank dialled an address on which nothing listens any more. torchrun keeps one store for all "
    "attempts, and the rank read the address that a peer of the attempt before had left there."
)


def find_stale_store(launch: JobLaunch, earlier: Sequence[JobLaunch]) -> None:
    """No rank is to blame. A peer that failed by itself after the restart would refuse too, and is then the cause."""
    if not (launch.attempt and earlier) or launch.has_worked:
        return
    if any(
        _is_a_refusal(failure) for one in earlier if not one.attempt and not one.has_worked for failure in one.fatal
    ):
        return
    for failure in filter(_is_a_refusal, launch.fatal):
        failure.basis = "recorded"
        failure.finding = replace(
            failure.finding,
            kind=STALE_STORE.kind,
            rule=STALE_STORE.id,
            confidence="high",
            summary=_SUMMARY,
            advice=STALE_STORE.advice,
        )


def _is_a_refusal(failure: Failure) -> bool:
    """Whether a rank was refused at the address that a peer had advertised."""
    finding = failure.finding
    return finding.kind == "nic-mismatch" and any("Connection refused" in quote.text for quote in finding.evidence)
