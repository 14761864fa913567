"""One namespace of one cluster, through the official client. Objects are plain data, and failures are in words."""

import contextlib
import json
from collections.abc import Iterator
from typing import IO, Any
from urllib.parse import urlencode

from faultbox.plumbing.errors import HarnessError, InputError

Object = dict[str, Any]

_TIMEOUTS = (5, 20)  # To connect, and for each read.


class ApiRefusal(HarnessError):
    def __init__(self, doing: str, status: int, reason: str) -> None:
        super().__init__(f"Kubernetes refused to {doing}: {reason}")
        self.status, self.reason = status, reason


class Api:
    """Making one reads the kubeconfig, and sends nothing. All methods are thread-safe."""

    def __init__(self, context: str | None, namespace: str | None, kubeconfig: str | None = None) -> None:
        try:
            from faultbox.runtimes.kubernetes.connection import ApiConnection
        except ImportError:
            raise InputError("Kubernetes needs its client: pip install 'kubernetes>=37'") from None
        from kubernetes import client

        self._client, self._shared = client, ApiConnection(context, kubeconfig)
        self.context, self.kubeconfig = self._shared.context, self._shared.kubeconfig
        self.namespace: str = namespace or self._shared.namespace or "default"
        self._core = client.CoreV1Api(self._shared)

    def __str__(self) -> str:
        return f"context {self.context}, namespace {self.namespace}"

    def allows(self, verb: str, resource: str) -> bool:
        name, _, part = resource.partition("/")
        asked = {"namespace": self.namespace, "verb": verb, "resource": name, "subresource": part}
        review = self._client.AuthorizationV1Api(self._shared).create_self_subject_access_review
        return bool(
            self._json("say what you may do", review, {"spec": {"resourceAttributes": asked}})["status"]["allowed"]
        )

    def complaints_about(self, pod: Object) -> list[str]:
        """The client's, about its keys and types. Nothing is sent."""
        import pydantic

        try:
            self._client.V1Pod.model_validate(pod)
        except pydantic.ValidationError as error:
            return [f"{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in error.errors()]
        return []

    def create_pod(self, pod: Object) -> None:
        self._json("create a pod", self._core.create_namespaced_pod, self.namespace, pod)

    def pods(self, selector: str) -> list[Object]:
        found = self._json("list pods", self._core.list_namespaced_pod, self.namespace, label_selector=selector)
        return list(found["items"] or ())

    def events(self, about: str | None = None) -> list[Object]:
        fields = about and f"involvedObject.name={about}"
        found = self._json("list events", self._core.list_namespaced_event, self.namespace, field_selector=fields)
        return list(found["items"] or ())

    def delete_pods(self, selector: str) -> list[str]:
        """Returns their names."""
        names = [pod["metadata"]["name"] for pod in self.pods(selector)]
        for name in names:
            try:
                self._json(
                    "delete a pod", self._core.delete_namespaced_pod, name, self.namespace, grace_period_seconds=0
                )
            except ApiRefusal as refusal:
                if refusal.status != 404:
                    raise
        return names

    def evict(self, name: str) -> None:
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        self._json("evict a pod", self._core.create_namespaced_pod_eviction, name, self.namespace, eviction)

    def copy_log(self, name: str, container: str, target: IO[bytes], patience: float | None = None, **how: Any) -> None:
        """`how` holds the options of the API's `log`, such as `previous`."""
        timeouts = (_TIMEOUTS[0], patience or _TIMEOUTS[1])
        with self._trying_to("give a log"):
            read = self._core.read_namespaced_pod_log
            target.writelines(
                _answer(read, name, self.namespace, timeouts=timeouts, container=container, **how).stream()
            )

    def run_in(self, name: str, container: str, command: list[str]) -> Any:
        """The WebSocket of an `exec`."""
        import websocket

        query = {"container": container, "command": command} | dict.fromkeys(("stdin", "stdout", "stderr"), "true")
        path = f"/api/v1/namespaces/{self.namespace}/pods/{name}/exec?{urlencode(query, doseq=True)}"
        try:
            return self._shared.open_websocket(path, _TIMEOUTS[1])
        except websocket.WebSocketBadStatusException as error:
            raise ApiRefusal("exec in a pod", error.status_code, _message_in(error.resp_body) or str(error)) from None
        except (websocket.WebSocketException, OSError) as error:
            raise self._lost(error) from None

    def _json(self, doing: str, call: Any, *arguments: Any, **keywords: Any) -> Object:
        with self._trying_to(doing):
            return dict(json.loads(_answer(call, *arguments, **keywords).data))

    @contextlib.contextmanager
    def _trying_to(self, doing: str) -> Iterator[None]:
        import urllib3

        try:
            yield
        except self._client.ApiException as error:
            raise ApiRefusal(doing, error.status, _message_in(error.body) or error.reason) from None
        except (urllib3.exceptions.HTTPError, json.JSONDecodeError) as error:
            raise self._lost(getattr(error, "reason", None) or error) from None

    def _lost(self, reason: object) -> HarnessError:
        return HarnessError(f"lost the API server at {self._shared.configuration.host}: {reason}")


def _message_in(body: Any) -> str | None:
    with contextlib.suppress(ValueError, KeyError, TypeError):
        return str(json.loads(body)["message"])
    return None


def _answer(call: Any, *arguments: Any, timeouts: tuple[float, float] = _TIMEOUTS, **keywords: Any) -> Any:
    return call(*arguments, _preload_content=False, _request_timeout=timeouts, **keywords)
