"""A job that is started again with the same `--out`, as after a requeue."""

import json
import random

import pytest

from faultbox import detect
from faultbox.model.evidence import Node, Process, Rank, write_node
from tests.watch.harness import causes, finish, python, start, watch

FULL = "OSError: [Errno 28] No space left on device"


def told(diagnosis):
    return diagnosis.status, [(one.kind, one.role) for one in diagnosis.findings]


@pytest.mark.job
def test_each_node_keeps_its_first_failure_and_diagnose_tells_the_launches_apart(tmp_path):
    def launch(*sources):
        watches = []
        for node, source in enumerate(sources):
            job = ["env", f"RANK={node}", "LOCAL_RANK=0", *python(source)]
            watches.append(start(tmp_path, job=job, env={"NODE_RANK": str(node), "MASTER_ADDR": "127.0.0.1"}))
        return [finish(one).returncode for one in watches]

    assert launch("pass", "import absent") == [0, 1]
    first = {file: file.read_bytes() for file in tmp_path.glob("evidence/[!.]*/*")}
    assert launch("open('/dev/full', 'wb', 0).write(b'x')", "pass") == [1, 0]
    diagnosis = detect.diagnose([tmp_path])
    assert told(diagnosis) == ("diagnosed", [("disk-full", "cause"), ("missing-module", "warning")])
    assert diagnosis.findings[1].summary.startswith("This ended launch 1 of 2.")
    assert launch("pass", "pass") == [0, 0]
    assert told(detect.diagnose([tmp_path])) == ("healthy", [("missing-module", "warning"), ("disk-full", "warning")])
    assert len(first) >= 4
    assert {file: file.read_bytes() for file in first} == first


@pytest.mark.job
def test_files_of_the_users_own_stay_and_the_job_still_starts(tmp_path):
    watch(tmp_path, job=["false"])
    [folder] = tmp_path.glob("evidence/[!.]*")
    for mark in tmp_path.glob("evidence/.*"):
        mark.unlink()
    code, diagnosis = watch(tmp_path, job=["sh", "-c", f"echo mine > {folder}.2/notes"])
    assert (code, causes(diagnosis), folder.with_name(f"{folder.name}.2").joinpath("notes").exists()) == (0, [], True)
    assert json.loads((folder / "node.json").read_text())["launcher"]["exit_code"] == 1


def write(folder, host, node, start, end, failed=False, ranks=()):
    lives = [Rank(rank=rank, pid=2, state="exited", exit_code=0) for rank in ranks]
    launcher = Process(pid=1, state="exited", exit_code=int(failed))
    write_node(folder, Node(host=host, node=node, launcher=launcher, ranks=lives, started_at=start, collected_at=end))
    (folder / "launcher.log").write_text(f"{FULL}\n" if failed else "done\n")


@pytest.mark.parametrize("seed", range(20))
def test_a_requeued_job_may_get_other_hosts_and_start_them_in_any_order(tmp_path, seed):
    chance = random.Random(seed)
    nodes, knows_its_number = chance.randint(1, 4), chance.random() < 0.5
    failed = [chance.random() < 0.6 for _ in range(chance.randint(1, 4))]
    for launch, fails in enumerate(failed):
        culprit = chance.randrange(nodes)
        for node, host in enumerate(chance.sample(range(6), nodes)):
            start = 1000 * launch + chance.uniform(1, 10)
            end = start + chance.choice([0.1, 500])  # One may have ended before its peer began.
            folder, number = tmp_path / f"{chance.random()}", node if knows_its_number else None
            ranks = [] if knows_its_number and chance.random() < 0.5 else [node]
            write(folder, f"gpu{host}", number, start, end, fails and node == culprit, ranks)
    findings = [("disk-full", "cause")] * failed[-1] + [("disk-full", "warning")] * sum(failed[:-1])
    assert told(detect.diagnose([tmp_path])) == ("diagnosed" if failed[-1] else "healthy", findings)


def test_two_nodes_that_hold_one_place_at_once_are_one_launch(tmp_path):
    write(tmp_path / "a", "gpu1", 0, 1, 50, failed=True)
    write(tmp_path / "b", "gpu2", 0, 2, 60)
    assert told(detect.diagnose([tmp_path])) == ("diagnosed", [("disk-full", "cause")])


def test_a_node_that_outlives_the_change_of_a_peer_is_of_the_latest_launch(tmp_path):
    write(tmp_path / "stays", "gpu1", 0, 1, 900, failed=True)
    write(tmp_path / "leaves", "gpu2", 1, 2, 100)
    write(tmp_path / "joins", "gpu3", 1, 200, 900)
    assert told(detect.diagnose([tmp_path])) == ("diagnosed", [("disk-full", "cause")])


def test_a_launch_that_only_some_nodes_reached_borrows_no_others(tmp_path):
    for launch, nodes in enumerate([2, 2, 1]):
        for node in range(nodes):
            write(tmp_path / f"{launch}-{node}", f"gpu{node}", node, 100 * launch + 1, 100 * launch + 50, node == 1)
    assert told(detect.diagnose([tmp_path])) == ("healthy", [("disk-full", "warning")] * 2)
