"""faultbox reaches the cluster as kubectl would, and bears with a busy API server."""

import base64
import itertools
import json
import os
import threading
from types import SimpleNamespace

import pytest
import yaml

from faultbox.plumbing.errors import HarnessError, Interrupted
from faultbox.runtimes import Settings
from faultbox.runtimes.kubernetes import leftovers
from faultbox.runtimes.kubernetes.api import Api, ApiRefusal
from faultbox.runtimes.kubernetes.kubernetes_runtime import Kubernetes
from tests.runtimes.kubernetes.api_server import pod, waiting


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_server_is_asked_again(server, status):
    api = Api(None, None)
    server.refusals = [status]
    assert api.pods("a=b") == []
    server.refusals = [status]
    api.create_pod({"metadata": {"name": "t-0"}})
    server.refusals = [status]
    with pytest.raises(ApiRefusal, match="forbidden"):
        api.run_in("t-0", "train", ["true"])
    assert len(server.requests) == 6


def test_a_refusal_is_not_asked_again(server):
    server.refusals = [403]
    with pytest.raises(ApiRefusal, match="not now"):
        Api(None, None).pods("a=b")


def test_only_what_would_fail_again_is_remembered(server, monkeypatch):
    monkeypatch.setattr(leftovers, "Ownership", lambda api: SimpleNamespace(run="test", names=itertools.repeat("t-0")))
    server.documents["/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"] = {"status": {"allowed": True}}
    (stop := threading.Event()).set()
    runtime = Kubernetes(Settings(options={"--pod-image": "image"}, stop=stop))
    server.refusals, server.pods = [500], [pod("t-0", waiting("ContainerCreating"))]
    with pytest.raises(HarnessError, match="not now"):
        runtime.interpreter(None)
    with pytest.raises(Interrupted):  # It got as far as waiting for its pod.
        runtime.interpreter(None)
    server.pods = [pod("t-0", waiting("ImagePullBackOff"))]
    for _ in range(2):
        server.requests.clear()
        with pytest.raises(HarnessError, match="ImagePullBackOff"):
            runtime.interpreter(None)
    assert server.requests == []


def test_every_request_is_made_as_the_user_that_the_kubeconfig_acts_as(server, tmp_path):
    user = {"token": "own", "as": "viewer", "as-groups": ["a", "b"], "as-user-extra": {"example.com/why": ["test"]}}
    (tmp_path / "kubeconfig").write_text(json.dumps(server.kubeconfig(user)))
    api = Api(None, None)
    api.pods("a=b")
    api.create_pod({"metadata": {"name": "t-0"}})
    with pytest.raises(ApiRefusal):
        api.run_in("t-0", "train", ["true"])
    wanted = ("Authorization", "Impersonate-User", "Impersonate-Group", "Impersonate-Extra-example.com%2Fwhy")
    sent = [list(map(headers.get_all, wanted)) for _, headers in server.requests]
    assert sent == [[["Bearer own"], ["viewer"], ["a", "b"], ["test"]]] * 3


def test_the_first_file_chooses_the_context(server, tmp_path, monkeypatch):
    (tmp_path / "other").write_text(json.dumps(server.kubeconfig(name="other")))
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join([str(tmp_path / "kubeconfig"), str(tmp_path / "other")]))
    assert (Api(None, None).namespace, Api("other", None).namespace) == ("test-team", "other-team")


def test_a_kubeconfig_is_written_only_to_keep_a_renewed_token(server, tmp_path, monkeypatch):
    file = tmp_path / "kubeconfig"
    before = file.read_text()
    Api(None, None).pods("a=b")
    assert file.read_text() == before

    monkeypatch.setenv("OAUTHLIB_INSECURE_TRANSPORT", "1")
    expired = "e30.{}.e30".format(base64.urlsafe_b64encode(b'{"exp": 1000}').decode().rstrip("="))
    settings = {"id-token": expired, "refresh-token": "first", "idp-issuer-url": server.url}
    provider = {"name": "oidc", "config": settings | {"client-id": "kubectl", "client-secret": "none"}}
    file.write_text(json.dumps(server.kubeconfig({"auth-provider": provider})))
    server.documents = {
        "/.well-known/openid-configuration": {"token_endpoint": f"{server.url}/token"},
        "/token": {"access_token": "a", "id_token": "renewed", "refresh_token": "second"},
    }
    Api(None, None).pods("a=b")
    assert server.requests[-1][1]["Authorization"] == "Bearer renewed"
    assert yaml.safe_load(file.read_text())["users"][0]["user"]["auth-provider"]["config"]["refresh-token"] == "second"
