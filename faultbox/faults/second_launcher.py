from collections.abc import Sequence

from faultbox.faults import KnownJob, MidRunFault, NotFired, Stage, Traces
from faultbox.faults.base import need_torchrun
from faultbox.faults.stage import wait_until
from faultbox.model.job import Job


class SecondLauncher(MidRunFault, tag="second-launcher", kw_only=True, frozen=True):
    """A second torchrun is started on the master port and writes to the same log. It dies, and the job goes on."""

    finding = "port-collision"
    hangs_peers = False

    def check(self, job: Job) -> None:
        super().check(job)
        need_torchrun(self, job)

    def culprits(self, job: Job) -> Sequence[int]:
        return [0]

    def inject(self, stage: Stage) -> None:
        argv = [f"--master-addr={stage.addresses[0]}", f"--master-port={stage.master_port}", "--no-python", "true"]
        pid = stage.call(0, "launch_beside", argv=argv, warm=stage.warm, logged=True)
        wait_until(lambda: stage.call(0, "exit_code_beside", pid=pid) is not None, seconds=120)

    def confirm(self, stage: Stage) -> str:
        if "address already in use" not in stage.launcher_log(0).lower():
            raise NotFired(f"the second launcher was not refused port {stage.master_port}")
        return f"a second torchrun was refused port {stage.master_port}"

    def traces(self, known: KnownJob) -> Traces:
        return Traces(only_warns=True)
