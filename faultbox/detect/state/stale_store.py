"""Tell a restarted rank that dialled a dead peer's address from one whose network is set up wrongly.

The words are the same. But a refusal means that the host was reached and nothing listened on the port, and the attempt
before had connected over the same interfaces.
"""

from msgspec.structs import replace

from faultbox.detect.rules.coded import CodedRule
from faultbox.model.findings import Finding

STALE_STORE = CodedRule(
    "stale-store",
    "stale-store",
    "Give each attempt its own keys. With torchrun's c10d rendezvous, set TORCH_DISABLE_SHARE_RDZV_TCP_STORE=1. With "
    "the static rendezvous, which --master_addr and --node_rank choose, pass init_process_group a PrefixStore named "
    "after TORCHELASTIC_RESTART_COUNT. With any launcher, you can instead set --max-restarts=0, and let Slurm or "
    "Kubernetes start the whole job again.",
)


def is_a_refusal(finding: Finding) -> bool:
    """Whether a rank was refused at the address that a peer had advertised."""
    return finding.kind == "nic-mismatch" and any("Connection refused" in quote.text for quote in finding.evidence)


def as_stale_store(refusal: Finding) -> Finding:
    """For a refusal after a restart, in a job whose earlier attempts had none. No rank is to blame."""
    return replace(
        refusal,
        kind=STALE_STORE.kind,
        rule=STALE_STORE.id,
        confidence="high",
        summary=(
            "After the restart, a rank dialled an address on which nothing listens any more. torchrun keeps one store "
            "for all attempts, and the rank read the address that a peer of the attempt before had left there."
        ),
        advice=STALE_STORE.advice,
    )
