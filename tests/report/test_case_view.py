"""What a page shows of a job that was started again."""

from msgspec.structs import replace

from faultbox import diagnose
from faultbox.model.evidence import NODE_FILE, read_node, write_node
from faultbox.report.html.case_view import case_of_paths
from tests.detect.state.simulation import Simulation, ddp, without


def launch(folder, ranks, at):
    Simulation([without(ddp(), "barrier", 3), *(ddp() for _ in range(ranks - 1))]).write_evidence(folder)
    for file in folder.glob(f"*/{NODE_FILE}"):
        write_node(file.parent, replace(read_node(file), started_at=at, collected_at=at + 1))


def test_the_timeline_is_that_of_the_last_launch(tmp_path):
    launch(tmp_path / "first", ranks=6, at=100)
    launch(tmp_path / "second", ranks=4, at=200)
    [timeline] = case_of_paths("job", diagnose(tmp_path).findings, [tmp_path]).timelines
    assert len(timeline.lanes) == 4
