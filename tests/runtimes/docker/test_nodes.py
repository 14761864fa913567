"""What a job finds in its container, and that it finds nothing of the job before it."""

import contextlib
import os
from itertools import pairwise

import pytest

from faultbox.model.job import CLUSTER
from faultbox.runtimes import NodeSpec, Settings, Spec
from faultbox.runtimes.docker.docker_runtime import Docker
from tests.conftest import run_faultbox
from tests.runtimes.docker.helpers import problems, scenario, seen_by
from tests.runtimes.docker.jobs import ip

pytestmark = [pytest.mark.docker, pytest.mark.usefixtures("engine")]

NICS = {"docker0": "isolated", "eth1": "storage", "eth0": "cluster", "eno1": "isolated"}
LOOK = "python look.py"
DIAL_ITSELF = (
    "import socket; s = socket.create_server(('', 29500)); c = socket.create_connection(('localhost', 29500)); "
    "s.accept()[0].close(); c.close()"
)
JOBS = {
    "1-wired": {"command": f"{LOOK} --gateway", "nics": NICS},
    "2-litters": {"command": f'touch litter /dev/shm/litter; setsid sleep 999 & python -c "{DIAL_ITSELF}"'},
    "3-after-litter": {"command": LOOK},
    "4-changes-files": {"command": "touch /root/litter"},
    "5-after-files": {"command": LOOK},
    "6-keeps-memory": {"command": "ipcmk --shmem 4096"},
    "7-after-memory": {"command": LOOK},
}


@pytest.fixture(scope="module")
def results(engine, tmp_path_factory):
    suite = tmp_path_factory.mktemp("suite")
    for name, job in JOBS.items():
        scenario(suite / f"{name}.yaml", nodes=2, **job)
    environment = {**os.environ, "HOST_SECRET": "1", "NCCL_DEBUG": "TRACE"}
    options = ["--runtime=docker", "--jobs=1", "--format=json", f"--out={tmp_path_factory.mktemp('out')}"]
    results = run_faultbox("run", suite, *options, cwd=suite, env=environment).results
    assert not problems(results)
    return results


def test_nics_have_the_scenarios_names_and_order(results):
    for node in (0, 1):
        seen = seen_by(results["1-wired"], node)
        assert (seen["host"], seen["nics"]) == (f"node{node}", ["lo", *NICS])


def test_there_is_no_way_out(results):
    seen = seen_by(results["1-wired"])
    assert not seen["default_route"]
    assert not seen["gateway"]


def test_the_hosts_environment_stays_outside(results):
    assert not {"HOST_SECRET", "NCCL_DEBUG", "DOCKER_HOST"} & seen_by(results["1-wired"])["environment"].keys()


def test_a_job_can_write_beside_its_copy_of_the_script(results):
    assert seen_by(results["1-wired"])["writable"] == [True, True, True]


def test_a_container_is_used_again_with_nothing_left_in_it(results):
    first, later = seen_by(results["1-wired"]), seen_by(results["3-after-litter"])
    assert later["container"] == first["container"]
    assert later["nics"] == ["lo", "eth0"]
    assert later["litter"] == later["connections"] == []
    assert "sleep\n" not in later["programs"]


def test_a_container_that_a_job_changed_is_replaced(results):
    seen = [seen_by(results[name]) for name in ("3-after-litter", "5-after-files", "7-after-memory")]
    assert len({one["container"] for one in seen}) == 3
    assert seen[1]["litter"] == seen[2]["shared_memory"] == []


def test_a_container_whose_network_or_devices_a_job_changed_is_replaced(faultbox, tmp_path):
    changes = {name: f"python ip.py {name}" for name in ip.CHANGES} | {
        "new-device": "touch /dev/litter",
        "device-mode": "chmod 600 /dev/zero",
        "replaced-device": "rm /dev/random && ln -s urandom /dev/random",
    }
    traffic = f'python -c "{DIAL_ITSELF}" && echo > /dev/null && touch /dev/shm/litter'
    jobs = {"only-traffic": traffic, **changes, "last": "true"}
    for number, (name, command) in enumerate(jobs.items()):
        scenario(tmp_path / f"suite/{number:02}-{name}.yaml", ranks_per_node=1, command=f"{LOOK} && {command}")
    results = faultbox("run", "suite", "--runtime=docker", "--jobs=1", "--format=json", f"--out={tmp_path}/out").results
    containers = [seen_by(result)["container"] for result in results.values()]
    reused = [name for name, (own, later) in zip(jobs, pairwise(containers), strict=False) if own == later]
    assert reused == ["only-traffic"]
    assert not problems(results)


def test_network_faults_end_with_their_job():
    spec = Spec(nodes=(NodeSpec(nics=(("eth0", CLUSTER),)),) * 2, warm=False)
    runtime = Docker(Settings())
    try:
        with runtime.start(spec) as first:
            server, client = first.agents
            port = server.call("listen")
            server.call("drop_packets", sources=[first.addresses[1]])
            assert client.call("dial", address=first.addresses[0], port=port, seconds=0.2) == "timed out"
            assert server.call("packets_dropped") > 0
            client.call("cap_rate", name="eth0", bytes_per_second=1)
            client.call("set_link", name="eth0", up=False)
        with runtime.start(spec) as second:
            assert second.agents == first.agents
            assert client.call("dial", address=second.addresses[0], port=server.call("listen"), seconds=30) is None
            assert server.call("packets_dropped") == client.call("times_over_rate") == 0
    finally:
        runtime.close()


def test_a_container_that_a_fault_changed_is_replaced_under_a_built_in_workload_too():
    spec = Spec(nodes=(NodeSpec(nics=(("eth0", CLUSTER),)),), warm=False)
    with contextlib.closing(Docker(Settings())) as runtime:
        with runtime.start(spec) as first:
            first.agents[0].call("set_link", name="lo", up=False)  # That also takes its routes away.
        with runtime.start(spec) as second:
            (agent,) = second.agents
            assert agent.call("dial", address="127.0.0.1", port=agent.call("listen"), seconds=30) is None
