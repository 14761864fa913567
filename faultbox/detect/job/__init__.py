"""One model of a job: launches of processes, the links between their failures, and the roots of those links."""

from faultbox.detect.job.conclusions import conclude, few, named
from faultbox.detect.job.failures import Failure
from faultbox.detect.job.launch import JobLaunch
from faultbox.detect.job.processes import Machine, Member, ProcessRecord

__all__ = ["Failure", "JobLaunch", "Machine", "Member", "ProcessRecord", "conclude", "few", "named"]
