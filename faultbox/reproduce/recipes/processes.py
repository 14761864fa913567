"""Ranks that die, and jobs that are told to stop."""

import builtins

from faultbox.model.signals import CRASHES, SIGNAL_NAMES
from faultbox.reproduce.draft import NO_GPU, Draft, Noted, assumed, read
from faultbox.reproduce.reported_case import ReportedCase, Unreproducible


def killed(case: ReportedCase, nodes: int = 1) -> Draft:
    if case.cause.rule == "host-out-of-memory":
        draft = Draft(case, "host-out-of-memory", "A rank leaks host memory until an allocation is refused.")
        fault = "limit-memory"
    else:
        draft = Draft(case, "killed-rank", "A rank gets SIGKILL, as from the out-of-memory killer.", nodes=nodes)
        draft.illustrates, fault = "faultbox sends the signal itself", "kill-rank"
    draft.hurt_culprit(fault, step=assumed(3))
    return draft


def crashed(case: ReportedCase, nodes: int = 1) -> Draft:
    signal = case.text("signal")
    if signal is None or signal.value == "SIGSEGV":
        draft = Draft(case, "crashed-rank", "Native code in a rank reads through a null pointer.", nodes=nodes)
        rank, name = draft.culprit(), "SIGSEGV"
        draft.inject("segfault-rank", rank=rank, step=assumed(3))
    elif signal.value in map(SIGNAL_NAMES.get, CRASHES):
        draft = Draft(case, "crashed-rank", f"A rank dies of {signal.value}.")
        rank, name = draft.culprit(), signal.value
        draft.run_script("die_of_signal.py", read(signal), rank)
        draft.job["backend"] = NO_GPU
    else:
        raise Unreproducible("Linux has no signal like the one that the rank died of")
    draft.expect("rank-crashed", ranks=[rank.value], facts={"signal": name})
    draft.illustrates = "faultbox makes the rank crash, and the bug in the reporter's native code is not run"
    return draft


def exception(case: ReportedCase) -> Draft:
    draft = Draft(case, "exception", "The job's own code raises in one rank.")
    reported, rank = case.text("exception"), draft.culprit()
    if reported is None:
        error = assumed("RuntimeError")
    elif case.privacy.allows_identifier(reported.value) and reported.value.endswith(("Error", "Exception")):
        error = read(reported)
    else:
        error = draft.stand_in("exception", "RuntimeError", "which is private, or not the name of an exception")
    # Unicode's errors take more than a message.
    if hasattr(builtins, error.value) and not error.value.startswith(("Unicode", "Base")):
        message = Noted("a stand-in for the report's message", "that one may hold paths or names")
        draft.inject("raise-exception", rank=rank, step=assumed(3), error=error, message=message)
    else:
        draft.run_script("raise_own_error.py", error, rank)
        draft.job["backend"] = NO_GPU
    draft.expect("user-exception", ranks=[rank.value], facts={"exception": error.value})
    draft.illustrates = "faultbox raises the exception itself, and the reporter's code is not run"
    return draft


def preempted(case: ReportedCase) -> Draft:
    draft = Draft(case, "preempted", "A node's launcher gets SIGTERM, as from a scheduler.")
    draft.cause("preempt-node", node=draft.culprit_node(), step=assumed(3))
    draft.illustrates = "faultbox sends the signal itself"
    return draft


def nan_loss(case: ReportedCase) -> Draft:
    draft = Draft(case, "nan-gradient", "A rank's gradients turn to NaN, and it stops at its next loss.")
    draft.cause("nan-gradient", rank=draft.culprit(), step=assumed(2))
    draft.illustrates = "faultbox writes the NaN itself, and the reporter's model and data are not run"
    return draft
