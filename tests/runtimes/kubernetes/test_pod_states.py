"""`diagnose --pods`, on jobs in each state that Kubernetes and its operators leave them in."""

import tempfile
from pathlib import Path

import pytest

from faultbox import detect
from faultbox.plumbing.errors import InputError
from faultbox.runtimes.kubernetes.api import Api
from faultbox.runtimes.kubernetes.others_pods import save_pods
from tests.detect.logs.samples import OUT_OF_MEMORY, PEER_CLOSED, STEPS, traceback
from tests.runtimes.kubernetes.api_server import (
    RUNNING,
    SILENCE,
    at,
    conditions,
    event,
    exited,
    of_the_job,
    pod,
    waiting,
)

VICTIM = STEPS + traceback(PEER_CLOSED, 0)
BUG = STEPS + traceback("KeyError: 'labels'", 1)
DONE = exited(0, "Completed")
JOB_SET = "jobset.sigs.k8s.io/jobset-name=t"


@pytest.fixture
def diagnose(server):
    def run(pods, events=(), logs=(), selector="job-name=t"):
        server.pods, server.events, server.logs = list(pods), list(events), dict(logs)
        with tempfile.TemporaryDirectory() as folder:
            problems = save_pods(Api(None, None), selector, Path(folder))
            diagnosis = detect.diagnose([Path(folder)])
        diagnosis.problems += problems
        return diagnosis

    return run


def blamed(diagnosis):
    return [(cause.rule, cause.hosts) for cause in diagnosis.causes]


def names(count):
    return [f"t-{index}-bcdfg" for index in range(count)]


def stopped(name, when=100, **more):
    return event(name, "Killing", "Stopping container train", when, **more)


NOT_READY = event("t-1", "NodeNotReady", "Node is not ready")
SHUTDOWN = {"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet"}
NO_DEVICES = "Pod was rejected: Allocate failed due to no healthy devices present"
PROBE = event("t-1", "Killing", "Container train failed liveness probe, will be restarted")
SHIPPER = {"name": "shipper", "state": RUNNING, "lastState": exited(137, "OOMKilled")}
CREATING = waiting("ContainerCreating")
NO_MOUNT = event("t-1", "FailedMount", 'MountVolume.SetUp failed for volume "data"')
CULPRITS = {
    "machine not ready": (pod("t-1", RUNNING, conditions=conditions(Ready=False)), [NOT_READY], "pod-machine-lost"),
    "and its events expired": (
        pod("t-1", RUNNING, conditions=conditions(Ready=False, ContainersReady=True)),
        [],
        "pod-machine-lost",
    ),
    "machine rebooted": (pod("t-1", exited(255, "Unknown")), [], "pod-machine-lost"),
    "shut down": (pod("t-1", exited(137), reason="Terminated", conditions=[SHUTDOWN]), [], "pod-disrupted"),
    "with no condition": (pod("t-1", exited(137), reason="Terminated"), [stopped("t-1")], "pod-disrupted"),
    "tainted": (
        pod("t-1", exited(137)),
        [event("t-1", "TaintManagerEviction", "Marking for deletion Pod team/t-1", uid=""), stopped("t-1")],
        "pod-disrupted",
    ),
    "no devices": (pod("t-1", CREATING, phase="Failed", reason="UnexpectedAdmissionError"), [], "pod-cannot-start"),
    "no room": (pod("t-1", exited(137, "ContainerStatusUnknown"), reason="OutOfcpu"), [], "pod-cannot-start"),
    "no volume": (pod("t-1", CREATING), [NO_MOUNT], "pod-cannot-start"),
    "init fails": (
        pod("t-1", waiting("PodInitializing"), init=[{"name": "fetch", "state": exited(2)}], phase="Failed"),
        [],
        "pod-cannot-start",
    ),
    "deadline": (pod("t-1", exited(137), reason="DeadlineExceeded"), [], "pod-deadline"),
    "probe": (pod("t-1", exited(137)), [PROBE], "pod-probe-failed"),
    "killed, and then its sidecar": (
        pod("t-1", exited(137), init=[{"name": "shipper", "state": exited(137)}]),
        [event("t-1", "Killing", "Stopping container shipper")],
        "pod-sigkill",
    ),
}


@pytest.mark.parametrize(("culprit", "events", "rule"), CULPRITS.values(), ids=CULPRITS)
def test_what_befell_a_pod_explains_its_peers_errors(diagnose, culprit, events, rule):
    diagnosis = diagnose([pod("t-0"), culprit], events, {"t-0": VICTIM})
    assert blamed(diagnosis) == [(rule, ["t-1"])]
    assert diagnosis.causes[0].facts["node_name"] == "machine-t-1"


HARMLESS = {
    "eviction called off": ({}, [event("t-1", "TaintManagerEviction", "Cancelling deletion of Pod team/t-1")]),
    "machine came back": ({"conditions": conditions(Ready=True, ContainersReady=True)}, [NOT_READY]),
    "not ready by its probe": ({"conditions": conditions(Ready=False, ContainersReady=False)}, [NOT_READY]),
    "an earlier pod of its name": ({}, [event("t-1", "TaintManagerEviction", "Marking for deletion", -500, uid="")]),
    "volume came late": ({}, [NO_MOUNT]),
    "native sidecar": ({"init": [SHIPPER]}, []),
    "plain sidecar": ({"beside": [SHIPPER]}, []),
    "crashed sidecar": ({"beside": [{"name": "shipper", "state": exited(139)}]}, []),
    "sidecar's image": ({"beside": [{"name": "shipper", "state": waiting("ImagePullBackOff")}]}, []),
}


@pytest.mark.parametrize(("more", "events"), HARMLESS.values(), ids=HARMLESS)
def test_what_a_job_survives_is_no_cause(diagnose, more, events):
    logs = {"t-0": STEPS, "t-1": STEPS, "t-1/shipper": traceback("ValueError: no such bucket")}
    assert blamed(diagnose([pod("t-0", RUNNING), pod("t-1", RUNNING, **more)], events, logs)) == []
    failed = diagnose([pod("t-0"), pod("t-1", RUNNING, **more)], events, logs | {"t-0": BUG})
    assert blamed(failed) == [("python-exception", ["t-0"])]


def test_a_volume_that_was_mounted_in_the_end_holds_nothing_up(diagnose):
    assert blamed(diagnose([pod("t-1", CREATING)], [event("t-1", "Pulling", when=200), NO_MOUNT])) == []


def test_a_sidecars_death_is_a_warning_that_names_it(diagnose):
    (warning,) = diagnose([pod("t-0", RUNNING, init=[SHIPPER])]).findings
    assert warning.role == "warning"
    assert warning.summary.startswith("Container shipper of pod t-0 ")


def test_the_job_is_in_the_container_that_has_the_gpus(diagnose):
    meshed = pod("t-0", exited(137, "OOMKilled"), container={"resources": {"limits": {"nvidia.com/gpu": "8"}}})
    meshed["spec"]["containers"].insert(0, {"name": "agent"})
    meshed["status"]["containerStatuses"].append({"name": "agent", "state": RUNNING})
    assert blamed(diagnose([meshed])) == [("pod-out-of-memory", ["t-0"])]


@pytest.mark.parametrize("log", [SILENCE, 500])
def test_a_log_that_cannot_be_had_hides_no_other(diagnose, monkeypatch, log):
    monkeypatch.setattr("faultbox.runtimes.kubernetes.api._TIMEOUTS", (5, 1))
    diagnosis = diagnose([pod("t-0"), pod("t-1", RUNNING)], logs={"t-0": BUG, "t-1": log})
    assert blamed(diagnosis) == [("python-exception", ["t-0"])]
    assert [problem.split(":")[0] for problem in diagnosis.problems] == ["t-1/train.log"]


@pytest.mark.parametrize(("first_line", "said"), [(5, []), (7200, ["t-0/train.log: it begins 2:00:00 after"])])
def test_a_rotated_log_is_pointed_out(diagnose, server, first_line, said):
    server.first_line_at = at(first_line)
    problems = diagnose([pod("t-0", {"running": {"startedAt": at(0)}})], logs={"t-0": STEPS}).problems
    assert [problem.split(" its container")[0] for problem in problems] == said


@pytest.mark.parametrize(
    ("variables", "container", "log", "ranks"),
    [
        ({}, {}, STEPS, [1]),
        ({"PET_NPROC_PER_NODE": "1"}, {}, "[rank1]: step 1\n", [1]),
        ({"PET_NPROC_PER_NODE": "auto"}, {"command": ["python", "train.py"]}, STEPS, [1]),
        ({"PET_NPROC_PER_NODE": "8"}, {}, STEPS, []),
        ({"PET_NPROC_PER_NODE": "auto"}, {}, STEPS, []),
        ({}, {"resources": {"limits": {"nvidia.com/gpu": "8"}}}, STEPS, []),
        ({}, {}, "[rank8]: step 1\n", []),
    ],
)
def test_rank_is_a_rank_only_in_a_pod_of_one_process(diagnose, variables, container, log, ranks):
    env = [{"name": name, "value": value} for name, value in {"RANK": "1", **variables}.items()]
    worker = pod("t-worker-0", exited(137, "OOMKilled"), container={"env": env, **container})
    assert diagnose([worker], logs={"t-worker-0": log}).causes[0].ranks == ranks


def test_one_job_of_a_set_does_not_stand_for_another(diagnose):
    fetchers = [pod("fetch-a", job="fetch", index=0), pod("fetch-b", DONE, job="fetch", index=0, born=50)]
    logs = {"fetch-a": traceback("ModuleNotFoundError: No module named 'boto3'"), "node-0": traceback(OUT_OF_MEMORY)}
    assert blamed(diagnose([*fetchers, pod("node-0", job="node", index=0)], logs=logs)) == [
        ("gpu-out-of-memory", ["node-0"])
    ]
    assert diagnose([*fetchers, pod("node-1", DONE, job="node", index=0)], logs=logs).status == "healthy"


def test_a_set_whose_failed_job_deleted_its_pods_is_not_healthy(diagnose):
    fetcher = pod("fetch-a", DONE, job="fetch", metadata={"labels": {"jobset.sigs.k8s.io/global-replicas": "2"}})
    assert diagnose([fetcher], selector=JOB_SET).status == "inconclusive"
    events = [
        *of_the_job("Delete", ["t-node-0-0-bcdfg"], 100, "t-node-0"),
        event("t-node-0", "BackoffLimitExceeded", "Job has reached the specified backoff limit", kind="Job"),
        event("t", "FailedJobs", "jobset failed (first failed job: t-node-0)", kind="JobSet"),
    ]
    assert blamed(diagnose([fetcher], events, selector=JOB_SET)) == [("pod-exit-status", ["t-node-0-0-bcdfg"])]


@pytest.mark.parametrize(("born", "status"), [(60, "healthy"), (0, "diagnosed")])
def test_a_plain_jobs_failed_pod_is_made_good_only_by_a_later_one(diagnose, born, status):
    pods = [pod("t-bcdfg", exited(1, when=50)), pod("t-hjklm", DONE, born=born)]
    assert diagnose(pods, logs={"t-bcdfg": BUG}).status == status


def test_a_rejected_pod_that_was_replaced_holds_nothing_up(diagnose):
    rejected = pod("t-a", CREATING, index=0, phase="Failed", reason="UnexpectedAdmissionError", message=NO_DEVICES)
    assert blamed(diagnose([rejected, pod("t-b", RUNNING, index=0)])) == []


def test_a_pod_that_fails_in_silence_is_still_a_failure(diagnose):
    (cause,) = diagnose([pod("t-0", exited(3))], logs={"t-0": STEPS}).causes
    assert (cause.rule, cause.confidence, cause.facts["exit_code"]) == ("pod-exit-status", "low", 3)


@pytest.mark.parametrize("size", [3, 9, 10, 16, 40])
class TestPodsThatAreGone:
    """Of a Job's events, only nine of a sort name their pods, and after 25 hardly any are recorded."""

    def events(self, size, deleted):
        told = of_the_job("Delete", deleted, 103) if size < 25 else []
        return [*of_the_job("Create", names(size), 0), *told, *(stopped(name, 103) for name in deleted)]

    def test_an_evicted_one_is_found(self, diagnose, size):
        *others, evicted, last = names(size)
        pods = [pod(name, exited(1, when=100)) for name in (*others, last)]
        diagnosis = diagnose(pods, [*of_the_job("Create", names(size), 0), stopped(evicted)], {last: VICTIM})
        assert blamed(diagnosis) == [("pod-disrupted", [evicted])]

    def test_those_that_the_job_deleted_are_not_blamed(self, diagnose, size):
        first, *others = names(size)
        diagnosis = diagnose([pod(first, exited(1, when=101))], self.events(size, others), {first: BUG})
        assert [(one.rule, one.hosts) for one in diagnosis.findings] == [("python-exception", [first])]

    def test_the_one_that_went_first_is_told_from_those(self, diagnose, size):
        first, *others, evicted = names(size)
        events = [*self.events(size, others), stopped(evicted)]
        diagnosis = diagnose([pod(first, exited(1, when=101))], events, {first: VICTIM})
        assert blamed(diagnosis) == [("pod-disrupted", [evicted])]

    def test_a_deadline_is_named_though_it_left_no_pod(self, diagnose, size):
        deadline = event("t", "DeadlineExceeded", "Job was active longer than specified deadline", 103, kind="Job")
        assert blamed(diagnose([], [*self.events(size, names(size)), deadline])) == [
            ("pod-deadline", sorted(names(size)))
        ]


def test_other_jobs_pods_are_left_out(diagnose, server):
    events = [
        stopped("t-1-hjklm", -300),  # Of the Job that had this name before.
        stopped("t-large-1-hjklm"),
        stopped("t-2-hjklm"),
    ]
    server.unselected = [pod("t-2-hjklm", RUNNING)]
    assert diagnose([pod("t-0-bcdfg", RUNNING)], events).findings == []
    with pytest.raises(InputError, match="no pod matches"):
        diagnose([], events)


def test_a_pod_is_found_though_another_has_taken_its_name(diagnose):
    pods = [pod("t-master-0"), pod("t-worker-0", RUNNING, born=130)]
    diagnosis = diagnose(pods, [stopped("t-worker-0", uid="earlier")], {"t-master-0": VICTIM})
    assert blamed(diagnosis) == [("pod-disrupted", ["t-worker-0"])]


def test_the_command_exits_1_and_prints_the_pod(faultbox, server):
    server.pods, server.logs = [pod("t-0"), CULPRITS["shut down"][0]], {"t-0": VICTIM}
    outcome = faultbox("diagnose", "--pods", "job-name=t")
    assert (outcome.code, "Pod t-1 was taken away" in outcome.out) == (1, True)
