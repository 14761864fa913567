import signal

from faultbox.faults import RankFault, Stage


class SegfaultRank(RankFault, tag="segfault-rank", kw_only=True, frozen=True):
    """Native code in a rank reads through a null pointer."""

    finding = "rank-crashed"
    action = "read_null"

    def confirm(self, stage: Stage) -> str:
        return self.died_of(stage, signal.SIGSEGV)
