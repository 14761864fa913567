from faultbox.faults import RankFault, Stage


class StallRank(RankFault, tag="stall-rank", kw_only=True, frozen=True):
    """A rank stays alive but stops making progress, as if it were waiting for a dead file server."""

    finding = "rank-stalled"
    action = "idle"

    def confirm(self, stage: Stage) -> str:
        self.reported(stage, "idling", "did not stall")
        return f"rank {self.rank} idles at {self.moment}"
