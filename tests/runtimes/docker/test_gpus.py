"""What the engine is asked for when a job has real GPUs. No test here has one."""

import os

import docker
import pytest

from faultbox.model.job import CLUSTER
from faultbox.plumbing.errors import Skip
from faultbox.runtimes import Interpreter, NodeSpec, Spec
from faultbox.runtimes.docker.blueprint import Blueprint
from faultbox.runtimes.docker.gpu_requests import check_listing
from faultbox.runtimes.docker.image import Image
from faultbox.runtimes.docker.leftovers import new_labels
from tests.runtimes.docker.helpers import owned_by, scenario

SPEC = Spec(nodes=(NodeSpec(nics=(("eth0", CLUSTER),)),))
CUDA_IMAGE = Image("sha256:0", Interpreter("3.11.0", "2.14.1", "13.0"))
UNLIMITED_MEMLOCK = {"Name": "memlock", "Soft": -1, "Hard": -1}


def host_config(gpus, **info):
    """As the SDK would send it."""
    settings = Blueprint.of(SPEC, CUDA_IMAGE, 0, gpus).host_settings(new_labels(), info)
    return docker.types.HostConfig("1.41", **settings)


def test_a_node_asks_for_each_of_its_gpus_once():
    config = host_config(["GPU-a", "GPU-b", "GPU-a"])
    [request] = config["DeviceRequests"]
    assert (request["DeviceIDs"], request["Count"]) == (["GPU-a", "GPU-b"], 0)
    assert request["Capabilities"] == [["gpu", "compute", "utility"]]
    assert UNLIMITED_MEMLOCK in config["Ulimits"]
    assert config["ShmSize"] == 64 << 30


def test_cdi_is_used_where_it_describes_those_gpus(tmp_path):
    (tmp_path / "nvidia.yaml").write_text("kind: nvidia.com/gpu\ndevices:\n- name: GPU-a\n")
    [request] = host_config(["GPU-a"], CDISpecDirs=[str(tmp_path)])["DeviceRequests"]
    assert (request["Driver"], request["DeviceIDs"], request["Capabilities"]) == ("cdi", ["nvidia.com/gpu=GPU-a"], [])
    [request] = host_config(["GPU-b"], CDISpecDirs=[str(tmp_path)])["DeviceRequests"]
    assert request["DeviceIDs"] == ["GPU-b"]


def test_a_rootless_engine_is_not_asked_to_raise_memlock():
    assert UNLIMITED_MEMLOCK not in host_config(["GPU-a"], SecurityOptions=["name=rootless"])["Ulimits"]


def test_a_node_without_gpus_gets_none_whatever_its_image_asks():
    assert "DeviceRequests" not in host_config([])
    assert Blueprint.of(SPEC, CUDA_IMAGE, 0).request(new_labels())["environment"]["NVIDIA_VISIBLE_DEVICES"] == "void"


def test_a_gpu_that_the_container_does_not_list_is_named():
    with pytest.raises(Skip, match="does not see GPU-b;"):
        check_listing(["GPU-a", "GPU-b"], "GPU 0: NVIDIA H100 (UUID: GPU-a)\n")


@pytest.mark.docker
def test_an_engine_that_cannot_give_the_gpus_is_passed_over(engine, start, faultbox, tmp_path):
    smi = tmp_path / "nvidia-smi"
    smi.write_text('#!/bin/sh\ncase $1 in --query-gpu=*) echo "0, GPU-invented, 0, 81000, H100";; esac\n')
    smi.chmod(0o755)
    environment = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}", "CUDA_VISIBLE_DEVICES": "0"}
    run = start(scenario(tmp_path / "suite/job.yaml", backend="nccl"), env=environment)
    result = run.finish()["job"]
    assert (result["verdict"], result["gpu_mode"]) == ("pass", "simulated")
    left_to_choose = faultbox("run", "suite", "--format=json", env=environment)
    assert left_to_choose.results["job"]["runtime"] == "namespaces"
    assert "Not using docker: Docker cannot give it GPUs" in left_to_choose.err
    assert not owned_by(engine, run)
