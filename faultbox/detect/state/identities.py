"""Find processes that were given the same rank, or the same GPU."""

from collections.abc import Iterator

from faultbox.detect.job import Failure, JobLaunch, Member, conclude, few, named
from faultbox.plumbing.grouping import grouped

_CHOOSE_THE_DEVICE = ("LOCAL_RANK", "CUDA_VISIBLE_DEVICES", "NCCL_HOSTID")


def shared_ranks(job: JobLaunch) -> Iterator[Failure]:
    """Neither Gloo nor torch's store says so: they only wait."""
    for claimed, members in grouped((env["RANK"], member) for member, env in _told(job, "RANK")).items():
        if len(members) > 1 and not job.communicated():
            culprits = [member for member in members if str(member.rank) != claimed]
            evidence = [quote for member in few(members) for quote in member.quote_process(f"has RANK={claimed}")]
            summary = f"{len(members)} processes have RANK={claimed}."
            yield conclude("same-rank", "high", summary, evidence, culprits, rank=claimed)


def shared_devices(job: JobLaunch) -> Iterator[Failure]:
    """From 2.30 on, NCCL's refusal names no rank. It is needed, since a script may choose its device in another way."""
    if job.communicated("nccl") or not any(one.finding.kind == "duplicate-gpu" for one in job.fatal):
        return
    places = grouped(((one.machine, *map(env.get, _CHOOSE_THE_DEVICE)), one) for one, env in _told(job, "LOCAL_RANK"))
    if culprits := [member for members in places.values() if len(members) > 1 for member in members]:
        summary = f"{named(culprits)} did not each get a GPU of their own, which NCCL refuses."
        evidence = [quote for one in few(culprits) for quote in one.quote_process("shares its LOCAL_RANK")]
        yield conclude("same-local-rank", "high", summary, evidence, culprits)


def _told(job: JobLaunch, variable: str) -> list[tuple[Member, dict[str, str]]]:
    return [(one, one.process.env) for one in job.members.values() if one.process and variable in one.process.env]
