"""An API server on loopback that serves the pods, events and logs that a test gives it, and objects in its words."""

import json
import threading
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlparse

RUNNING = {"running": {}}
SILENCE = object()  # In place of a log: the kubelet never answers.


def at(seconds):
    return f"{datetime(2026, 3, 4, 10) + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"


def exited(code, reason="Error", when=None):
    return {"terminated": {"exitCode": code, "reason": reason, **({"finishedAt": at(when)} if when else {})}}


def waiting(reason):
    return {"waiting": {"reason": reason}}


def conditions(**statuses):
    return [{"type": name, "status": str(status)} for name, status in statuses.items()]


def pod(name, state=None, *, job="t", index=None, born=0, container=(), beside=(), init=(), metadata=(), **status):
    """Its phase follows from the `state` of its container. `beside` and `init` are the statuses of others."""
    state = state or exited(1)
    code = state.get("terminated", {}).get("exitCode")
    phase = "Running" if "running" in state else "Pending" if code is None else "Failed" if code else "Succeeded"
    own = {"name": "train", "command": ["bash", "run.sh"], **dict(container)}
    return {
        "metadata": {
            "name": name,
            "uid": f"uid-{name}",
            "creationTimestamp": at(born),
            "ownerReferences": [{"uid": f"uid-{job}", "name": job, "kind": "Job", "controller": True}],
            "annotations": {} if index is None else {"batch.kubernetes.io/job-completion-index": str(index)},
            **dict(metadata),
        },
        "spec": {"nodeName": f"machine-{name}", "containers": [own, *({"name": one["name"]} for one in beside)]},
        "status": {
            "phase": phase,
            "containerStatuses": [{"name": "train", "state": state}, *beside],
            "initContainerStatuses": list(init),
            **status,
        },
    }


def event(name, reason, message="", when=100, *, kind="Pod", uid=None, count=1):
    about = {"kind": kind, "name": name, "uid": f"uid-{name}" if uid is None else uid}
    return {"involvedObject": about, "reason": reason, "message": message, "firstTimestamp": at(when), "count": count}


def of_the_job(verb, names, when, job="t"):
    """As client-go records them: the tenth and all later ones are folded into one."""
    reason, start = f"Successful{verb}", f"{verb}d pod: "
    events = [event(job, reason, start + name, when, kind="Job") for name in names[:9]]
    folded = f"(combined from similar events): {start}{names[-1]}"
    return events + [event(job, reason, folded, when, kind="Job", count=len(names) - 9)] * (len(names) > 9)


class ApiServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pods, self.unselected, self.events, self.logs = [], [], [], {}
        self.first_line_at = at(0)
        self.documents = {}  # By path, for anything else.
        self.refusals = []  # The statuses with which it answers the next requests.
        self.requests = []  # The path and the headers of each.
        self.closing = threading.Event()

    def kubeconfig(self, user=None, name="test"):
        return {
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": f"{name}-team"}}],
            "clusters": [{"name": name, "cluster": {"server": self.url}}],
            "users": [{"name": name, "user": user or {"token": "own"}}],
        }


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        server, url = self.server, urlparse(self.path)
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.requests.append((url.path, self.headers))
        if server.refusals:
            self._answer({"message": "not now"}, server.refusals.pop(0))
        elif url.path in server.documents:
            self._answer(server.documents[url.path])
        elif url.path.endswith("/pods"):
            self._answer({"items": server.pods + ([] if query.get("labelSelector") else server.unselected)})
        elif url.path.endswith("/events"):
            self._answer({"items": server.events})
        elif url.path.endswith("/log"):
            name = url.path.split("/")[-2]
            log = server.logs.get(name if query["container"] == "train" else f"{name}/{query['container']}", "")
            if log is SILENCE:
                server.closing.wait()
            elif isinstance(log, int):
                self._answer({"message": "dial tcp 10.0.0.2:10250: i/o timeout"}, log)
            else:
                self._answer(f"{server.first_line_at} {log}" if query.get("timestamps") else log)
        else:
            self._answer({"message": "forbidden"}, 403)

    do_POST = do_DELETE = do_GET

    def _answer(self, body, status=200):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(data)
