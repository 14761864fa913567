from faultbox.faults import NotFired, RankFault, Stage


class HoldGil(RankFault, tag="hold-gil", kw_only=True, frozen=True):
    """A rank deadlocks in native code while it holds the GIL, so none of its Python threads can run or dump."""

    finding = "rank-stalled"
    action = "hold_gil"

    def confirm(self, stage: Stage) -> str:
        self.reported(stage, "holding-gil", "did not take the lock")
        lives = stage.records[stage.job.node_of(self.rank)].ranks
        # The recorder's dump is named after the log. NCCL's own needs no Python.
        if not any(life.rank == self.rank and not (life.dump or "").startswith("rank") for life in lives):
            raise NotFired(f"a Python thread of rank {self.rank} still ran, and wrote a dump")
        return f"rank {self.rank} holds the GIL from {self.moment}, and its other threads no longer answer"
