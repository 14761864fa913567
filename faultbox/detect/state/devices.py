"""Find ranks that took the same GPU. From 2.30 on, NCCL's own message does not say which they are."""

from collections import defaultdict

from faultbox.detect.job.conclusions import conclude, few, named
from faultbox.detect.job.failures import Failure
from faultbox.detect.job.launch import JobLaunch
from faultbox.detect.job.processes import Member
from faultbox.detect.rules.coded import CodedRule

SAME_DEVICE = CodedRule(
    "same-local-rank",
    "duplicate-gpu",
    "Give each rank of a node its own LOCAL_RANK, and call torch.cuda.set_device with it before the first collective.",
)
_CHOOSE_THE_DEVICE = ("LOCAL_RANK", "CUDA_VISIBLE_DEVICES", "NCCL_HOSTID")


def shared_devices(job: JobLaunch) -> list[Failure]:
    """A script may choose its device in another way, so this counts only where NCCL has refused a call."""
    if job.communicated("nccl") or not any(one.finding.kind == SAME_DEVICE.kind for one in job.fatal):
        return []
    places: dict[object, list[Member]] = defaultdict(list)
    for member in job.members.values():
        if member.process and "LOCAL_RANK" in member.process.env:
            places[member.machine, tuple(map(member.process.env.get, _CHOOSE_THE_DEVICE))].append(member)
    culprits = [member for members in places.values() if len(members) > 1 for member in members]
    if not culprits:
        return []
    ranks = named(culprits)
    return [
        conclude(
            SAME_DEVICE,
            "high",
            f"{ranks} did not each get a GPU of their own, which NCCL refuses.",
            culprits=culprits,
            evidence=[quote for one in few(culprits) for quote in one.quote_process("shares its LOCAL_RANK")],
        )
    ]
