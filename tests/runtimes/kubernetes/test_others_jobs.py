"""An ordinary indexed Job, which faultbox did not start."""

import json
import os
from pathlib import Path

import pytest
import yaml

from faultbox.runtimes.kubernetes.api import Api, ApiRefusal
from tests.helpers import eventually

pytestmark = pytest.mark.kubernetes

TRAIN = """
import os, signal, torch, torch.distributed as dist
dist.init_process_group("gloo")
for step in range(1, 9):
    dist.all_reduce(torch.ones(4))
    print(f"step {step}/8 loss 1.0", flush=True)
    if step == 4 and dist.get_rank() == 3:
        os.kill(os.getpid(), signal.SIGKILL)
"""
# The test cluster has no DNS, so the pods meet in a folder of their one machine.
MEET = """
if [ $JOB_COMPLETION_INDEX = 0 ]; then echo $POD_IP >/kept/new && mv /kept/new /kept/master; fi
until [ -s /kept/master ]; do sleep 0.1; done
echo "$TRAIN" >/tmp/train.py
export GLOO_SOCKET_IFNAME=eth0
"""
TORCHRUN = (
    "torchrun --nnodes 2 --nproc-per-node 2 --node-rank $JOB_COMPLETION_INDEX --master-addr $(cat /kept/master) "
    "/tmp/train.py"
)


def run_job(namespace, folder, command):
    container = {
        "name": "train",
        "image": os.environ["FAULTBOX_POD_IMAGE"],
        "imagePullPolicy": "Never",
        "command": ["sh", "-c", MEET + command],
        "env": [
            {"name": "TRAIN", "value": TRAIN},
            {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
        ],
        "volumeMounts": [{"name": "kept", "mountPath": "/kept"}],
    }
    volume = {"name": "kept", "hostPath": {"path": folder, "type": "DirectoryOrCreate"}}
    pod = {"spec": {"restartPolicy": "Never", "containers": [container], "volumes": [volume]}}
    spec = {"completionMode": "Indexed", "completions": 2, "parallelism": 2, "backoffLimitPerIndex": 0, "template": pod}
    namespace.apply({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "train"}, "spec": spec})
    eventually(lambda: [pod["status"]["phase"] for pod in namespace.pods()] == ["Failed"] * 2, 300)
    return sorted(namespace.pod_names())


def test_a_watched_job_is_diagnosed_from_its_pods_and_from_its_evidence(faultbox, namespace, tmp_path):
    _, culprit = run_job(namespace, str(tmp_path / "kept"), f"faultbox watch --out /kept/evidence -- {TORCHRUN}")
    where = ["--context=diagnose", f"--namespace={namespace.name}", "--format=json"]

    outcome = faultbox("diagnose", "--pods=job-name=train", *where)
    (cause,) = (one for one in outcome.json["findings"] if one["role"] == "cause")
    assert (outcome.code, cause["kind"], cause["ranks"], cause["hosts"]) == (1, "rank-killed", [3], [culprit])
    assert cause["facts"]["node_name"] == "test-node"

    cause = faultbox("diagnose", "kept/evidence", "--format=json").json["findings"][0]
    assert (cause["kind"], cause["ranks"], cause["nodes"]) == ("rank-killed", [3], [1])
    assert "no pod matches" in faultbox("diagnose", "--pods=job-name=other", *where).err


@pytest.mark.slow
def test_the_killed_rank_and_its_pod_are_named_without_watch(faultbox, namespace, tmp_path):
    _, culprit = run_job(namespace, str(tmp_path / "kept"), TORCHRUN)
    where = ["--context=diagnose", f"--namespace={namespace.name}", "--format=json"]
    cause = faultbox("diagnose", "--pods=job-name=train", *where).json["findings"][0]
    assert (cause["kind"], cause["ranks"], cause["hosts"]) == ("rank-killed", [3], [culprit])


@pytest.mark.parametrize(("again", "kinds"), [("sleep 600", ["missing-module"]), ("true", [])])
def test_a_restarted_containers_first_failure_counts_until_it_has_succeeded(faultbox, namespace, again, kinds):
    script = f"if [ -e /kept/tried ]; then exec {again}; fi; touch /kept/tried; python -c 'import flash_attn'"
    container = {
        "name": "train",
        "image": os.environ["FAULTBOX_POD_IMAGE"],
        "imagePullPolicy": "Never",
        "command": ["sh", "-c", script],
        "volumeMounts": [{"name": "kept", "mountPath": "/kept"}],
    }
    spec = {"restartPolicy": "OnFailure", "containers": [container], "volumes": [{"name": "kept", "emptyDir": {}}]}
    namespace.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "labels": {"a": "b"}}, "spec": spec})
    namespace.kubectl("wait", "pod/a", "--for=jsonpath={.status.containerStatuses[0].restartCount}=1", "--timeout=120s")
    eventually(lambda: namespace.pods()[0]["status"]["phase"] == ("Running" if kinds else "Succeeded"))

    outcome = faultbox("diagnose", "--pods=a=b", "--context=diagnose", f"--namespace={namespace.name}", "--format=json")
    assert [one["kind"] for one in outcome.json["findings"] if one["role"] == "cause"] == kinds
    assert outcome.json["status"] == ("diagnosed" if kinds else "healthy")


def sleeper(name="train"):
    image = {"image": os.environ["FAULTBOX_POD_IMAGE"], "imagePullPolicy": "Never"}
    return {"name": name, "command": ["sleep", "600"], **image}


def start_job(namespace, pod, **spec):
    template = {
        "spec": {"restartPolicy": "Never", "terminationGracePeriodSeconds": 1, "containers": [sleeper()], **pod}
    }
    spec = {"backoffLimit": 0, "template": template, **spec}
    namespace.apply({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "train"}, "spec": spec})


def await_event(namespace, reason):
    eventually(lambda: namespace.kubectl("get", "events", f"--field-selector=reason={reason}", "--output=name"))


def causes(faultbox, namespace):
    where = ["--context=diagnose", f"--namespace={namespace.name}", "--format=json"]
    findings = faultbox("diagnose", "--pods=job-name=train", *where).json["findings"]
    return [(one["rule"], one["hosts"]) for one in findings if one["role"] == "cause"]


def test_the_deleted_pod_of_a_dozen_is_named_though_its_job_then_deleted_the_rest(faultbox, namespace):
    start_job(namespace, {}, completionMode="Indexed", completions=12, parallelism=12, podReplacementPolicy="Failed")
    eventually(lambda: [pod["status"]["phase"] for pod in namespace.pods()] == ["Running"] * 12)
    assert causes(faultbox, namespace) == []
    (culprit,) = (name for name in namespace.pod_names() if name.startswith("train-10-"))
    namespace.kubectl("delete", "pod", culprit, "--wait=false")
    await_event(namespace, "BackoffLimitExceeded")
    eventually(lambda: not namespace.pods())
    assert causes(faultbox, namespace) == [("pod-disrupted", [culprit])]


def test_a_pod_that_lacks_its_volume_and_then_its_jobs_deadline(faultbox, namespace):
    container = sleeper() | {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}
    start_job(namespace, {"containers": [container], "volumes": [{"name": "data", "configMap": {"name": "absent"}}]})
    await_event(namespace, "FailedMount")
    names = namespace.pod_names()
    assert causes(faultbox, namespace) == [("pod-cannot-start", names)]
    namespace.kubectl("patch", "job/train", "--patch", json.dumps({"spec": {"activeDeadlineSeconds": 1}}))
    await_event(namespace, "DeadlineExceeded")
    eventually(lambda: not namespace.pods())
    assert causes(faultbox, namespace) == [("pod-deadline", names)]


def test_a_sidecar_hides_no_kill_of_the_job(faultbox, namespace):
    killed = sleeper() | {"command": ["sh", "-c", "exit 137"]}
    start_job(namespace, {"containers": [killed], "initContainers": [sleeper("shipper") | {"restartPolicy": "Always"}]})
    eventually(lambda: [pod["status"]["phase"] for pod in namespace.pods()] == ["Failed"])
    assert causes(faultbox, namespace) == [("pod-sigkill", namespace.pod_names())]


def test_a_kubeconfig_that_acts_as_another_user_has_only_that_users_rights(namespace, tmp_path):
    settings = yaml.safe_load(Path(os.environ["KUBECONFIG"]).read_text())
    next(one for one in settings["users"] if one["name"] == "admin")["user"] |= {
        "as": "diagnose",
        "as-groups": ["a", "b"],
    }
    (tmp_path / "kubeconfig").write_text(json.dumps(settings))
    api = Api("admin", namespace.name, str(tmp_path / "kubeconfig"))
    assert (api.allows("list", "pods"), api.allows("create", "pods")) == (True, False)
    with pytest.raises(ApiRefusal, match='User "diagnose" cannot'):
        api.run_in("any", "train", ["true"])
