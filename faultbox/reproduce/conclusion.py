"""From the candidates' matches to the answer in words: what was shown, and what to ask the reporter for."""

from collections.abc import Sequence
from typing import get_args

from faultbox.bundle.records import Result
from faultbox.model.findings import Finding
from faultbox.model.kinds import kind_named
from faultbox.reproduce.answer import Likeness, TriedScenario
from faultbox.reproduce.reported_case import ReportedCase

_SCRIPT = "the script that fails and its command; then give it to `faultbox reproduce --script`"
_INPUTS = "the script's arguments, a sample of its data, and `pip freeze`"
_WATCH = "a run under `faultbox watch`, which keeps every rank's stack and dump"
_WHOLE_LOG = "every node's whole log with NCCL_DEBUG=INFO"
_TO_ASK_BY_KIND = {
    "rank-killed": "`dmesg` from that host, and the job's memory limit",
    "rank-crashed": "a run with PYTHONFAULTHANDLER=1, and the output of `python -m torch.utils.collect_env`",
    "interrupted": "how the job was started, and the scheduler's record of it",
    "network-failure": f"{_WHOLE_LOG}, and the link's error counters on both hosts",
    "gpu-hardware": "`nvidia-smi -q`, and the Xid lines of `dmesg`",
    "cuda-kernel-error": f"a run with CUDA_LAUNCH_BLOCKING=1, and {_SCRIPT}",
    "build-failed": "the compiler's version and its first error",
    "peer-lost": "the log of the rank that ended first",
    "collective-timeout": _WATCH,
    "init-hang": _WATCH,
}
_TO_ASK_BY_GROUP = {
    "Network": f"{_WHOLE_LOG}, and `ip -br addr` from each",
    "Start-up": "each node's command and whole log",
    "Device": "`nvidia-smi`, and the output of `python -m torch.utils.collect_env`",
}


def best_of(candidates: Sequence[TriedScenario]) -> TriedScenario:
    return min(candidates, key=lambda candidate: get_args(Likeness).index(candidate.match))


def summary(case: ReportedCase, candidates: Sequence[TriedScenario]) -> str:
    best, kind = best_of(candidates), case.cause.kind
    if all(candidate.result and candidate.result.verdict == "skip" for candidate in candidates):
        return "No scenario for this report can run on this machine."
    if not kind:
        return "The report shows no failure to compare a run with."
    if not case.has_a_log:
        return f"The report tells of a hang, {'but the run had none' if best.match == 'none' else 'and the run hung'}."
    if best.match == "cause" and case.shows_only_victims:
        return f"The run gave the report's {kind}, with its key message."
    if best.match == "cause":
        return f"The same mechanism, {kind}, printed the report's key message."
    if best.match == "symptom" and len(candidates) == 1:
        return f"The report shows {kind}, but not why. So does this run, whose own findings may tell."
    if best.match == "symptom":
        count = sum(candidate.match == "symptom" for candidate in candidates)
        return (
            f"The report shows {kind}, but not why. {count} of the {len(candidates)} causes tried "
            f"give{'s' * (count == 1)} that symptom, and the report does not say whether it had one of them."
        )
    if best.match == "illustration":
        return f"The run shows what {kind} does to a job and its launcher, and no more: {best.falls_short}."
    return f"No run gave the report's {kind}."


def of_the_script(unaided: Result) -> str:
    for cause in (finding for finding in unaided.findings if finding.role == "cause"):
        return f"With no fault, the script failed of {cause.kind}: {cause.summary}"
    return "With no fault, no failure was found in the script's run." if unaided.verdict in ("pass", "fail") else ""


def cut_short(words: str, reproduced: bool) -> str:
    if reproduced:
        return f"{words} The other runs were interrupted."
    return "The runs were interrupted, so whether the report can be reproduced is not known."


def with_doubt(words: str, cause: Finding) -> str:
    doubt = f" That the job failed of {cause.kind} is a guess: its diagnosis has low confidence."
    return words + (doubt if cause.confidence == "low" else "")


def to_ask(cause: Finding, *, has_script: bool = False) -> str:
    words = _TO_ASK_BY_KIND.get(cause.kind) or _TO_ASK_BY_GROUP.get(kind_named(cause.kind).group, _SCRIPT)
    return words.replace(_SCRIPT, _INPUTS) if has_script else words
