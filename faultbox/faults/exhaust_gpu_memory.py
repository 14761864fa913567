from faultbox.faults import Need, RankFault, Stage


class ExhaustGpuMemory(RankFault, tag="exhaust-gpu-memory", kw_only=True, frozen=True):
    """A rank allocates a tensor larger than its GPU."""

    finding = "gpu-out-of-memory"
    action = "exceed_gpu_memory"
    needs = frozenset({Need.CUDA})

    def confirm(self, stage: Stage) -> str:
        size = self.reported(stage, "allocation-refused", "got the GPU memory that it asked for")["bytes"]
        return f"rank {self.rank} was refused {size >> 20} MiB of GPU memory at {self.moment}"
