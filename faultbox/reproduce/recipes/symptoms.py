"""Reports that show what the victims saw, and not why. Each plausible cause gets a scenario."""

from collections.abc import Iterator

from faultbox.reproduce.draft import Draft, assumed
from faultbox.reproduce.recipes import collectives, network, processes
from faultbox.reproduce.reported_case import ReportedCase


def timeouts(case: ReportedCase) -> Iterator[Draft]:
    yield _guess(
        collectives.skipped(case),
        "One rank's flight-recorder dump lacks the call, and holds the one that usually follows it.",
    )
    yield _guess(
        collectives.stalled(case),
        "One rank's dump ends before the call, and its stack is outside torch.distributed.",
    )
    yield _guess(
        collectives.wrong_shape(case),
        "Every rank's dump holds the call, with different sizes. TORCH_DISTRIBUTED_DEBUG=DETAIL makes that an error.",
    )
    if case.estimate.layout.size >= 4:
        yield _guess(
            collectives.deadlock(case),
            "The dumps show every rank waiting, in different groups, each for a rank that waits in another.",
        )
    if case.estimate.layout.nodes > 1:
        yield _guess(
            network.partition(case),
            "Every rank's dump holds the same call, and `ss -ti` shows data that one node never acknowledges.",
        )


def init_hangs(case: ReportedCase) -> Iterator[Draft]:
    yield _guess(
        network.unreachable_interface(case),
        "Every node has started, and `ip -br addr` shows that one chose an interface off the master's subnet.",
    )
    yield _guess(_too_few_ranks(case), "Fewer ranks are running, on all nodes together, than WORLD_SIZE says.")
    yield _guess(_other_port(case), "MASTER_ADDR or MASTER_PORT is not the same in every rank's environment.")


def _too_few_ranks(case: ReportedCase) -> Draft:
    draft = Draft(case, "too-few-ranks", "The ranks wait for more peers than were started.", ranks=2)
    size = assumed(draft.layout.size + 1, "one more than there are")
    for node in range(draft.layout.nodes):
        draft.inject("set-variable", node=node, name="WORLD_SIZE", value=size)
    draft.expect("missing-ranks")
    return draft


def _other_port(case: ReportedCase) -> Draft:
    draft = Draft(case, "other-master-port", "The ranks of one node look for the master on another port.", nodes=2)
    draft.cause("set-variable", node=assumed(draft.layout.nodes - 1), name="MASTER_PORT", value=assumed(29400))
    return draft


def lost_peers(case: ReportedCase) -> Iterator[Draft]:
    # The victims need a node of their own: torchrun ends those beside the culprit before they can complain.
    yield _guess(
        processes.killed(case, nodes=2),
        "The lost rank's launcher reports exit code -9, and `dmesg` on its node shows the out-of-memory killer.",
    )
    yield _guess(processes.crashed(case, nodes=2), "The lost rank's launcher reports exit code -11, or it left a core.")
    yield _guess(_early_exit(case), "The lost rank exited 0, after fewer steps than its peers.")


def _early_exit(case: ReportedCase) -> Draft:
    draft = Draft(case, "early-exit", "A rank thinks that it has finished, and exits while its peers go on.", ranks=2)
    draft.hurt_culprit("skip-collective", op=assumed("barrier"), occurrence=assumed(3), then="exit")
    return draft


def _guess(draft: Draft, tell_apart: str) -> Draft:
    draft.guesses, draft.tell_apart = True, tell_apart
    return draft
