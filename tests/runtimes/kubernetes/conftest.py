"""A namespace with the shipped Roles, in the real cluster that `.ci/kubernetes.sh` starts; or a stand-in server."""

import json
import os
import secrets
import subprocess
import threading

import pytest

from tests.conftest import ROOT
from tests.runtimes.kubernetes.api_server import ApiServer


class Namespace:
    def __init__(self):
        self.name = f"test-{secrets.token_hex(4)}"
        self.run_options = ["--runtime=kubernetes", "--context=run", f"--namespace={self.name}"]

    def kubectl(self, *arguments, **options):
        command = ["kubectl", "--context=admin", f"--namespace={self.name}", *map(str, arguments)]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **options).stdout

    def apply(self, thing):
        self.kubectl("apply", "--filename=-", input=json.dumps(thing))

    def pods(self, *filters):
        return json.loads(self.kubectl("get", "pods", "--output=json", *filters))["items"]

    def pod_names(self):
        return [pod["metadata"]["name"] for pod in self.pods()]


@pytest.fixture
def namespace(tmp_path, monkeypatch):
    if not os.environ.get("KUBECONFIG", "").startswith("/var/lib/faultbox-kubernetes/"):  # Never a site's cluster.
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no test cluster: as root, source .ci/services.sh")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    made = Namespace()
    made.kubectl("create", "namespace", made.name)
    made.kubectl("apply", "--filename", ROOT / "containers/role.yaml")
    for user in "run", "diagnose":
        made.kubectl("create", "rolebinding", user, f"--role=faultbox-{user}", f"--user={user}")
    made.kubectl("wait", "--for=create", "serviceaccount/default", "--timeout=60s")
    yield made
    made.kubectl("delete", "namespace", made.name, "--wait=false")


@pytest.fixture
def server(tmp_path, monkeypatch):
    """For what a cluster of one machine cannot be made to do."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    with ApiServer() as made:
        (tmp_path / "kubeconfig").write_text(json.dumps(made.kubeconfig()))
        thread = threading.Thread(target=made.serve_forever, args=[0.01])
        thread.start()
        yield made
        made.closing.set()
        made.shutdown()
        thread.join()
