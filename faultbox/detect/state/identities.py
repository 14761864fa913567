"""Find processes that were given the same rank. Neither Gloo nor torch's store says so: they only wait."""

from collections import defaultdict

from faultbox.detect.job.conclusions import conclude, few
from faultbox.detect.job.failures import Failure
from faultbox.detect.job.launch import JobLaunch
from faultbox.detect.job.processes import Member
from faultbox.detect.rules.coded import CodedRule

SAME_RANK = CodedRule(
    "same-rank", "duplicate-rank", "Give each node its own node rank, and see that no wrapper script changes RANK."
)


def shared_ranks(job: JobLaunch) -> list[Failure]:
    claims: dict[str, list[Member]] = defaultdict(list)
    for member in job.members.values():
        if member.process and "RANK" in member.process.env:
            claims[member.process.env["RANK"]].append(member)
    return [
        conclude(
            SAME_RANK,
            "high",
            f"{len(members)} processes have RANK={claimed}.",
            culprits=[member for member in members if str(member.rank) != claimed],
            evidence=[quote for member in few(members) for quote in member.quote_process(f"has RANK={claimed}")],
            rank=claimed,
        )
        for claimed, members in claims.items()
        if len(members) > 1 and not job.communicated()
    ]
