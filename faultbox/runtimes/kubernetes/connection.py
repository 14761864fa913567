"""Reach the API server that kubectl would, as the same user. This imports the official client."""

import os
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import quote

import certifi
import tenacity
import urllib3
import websocket
import yaml
from kubernetes import client, config
from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger
from kubernetes.stream import ws_client
from oauthlib.oauth2 import OAuth2Error  # type: ignore[import-untyped]

from faultbox.plumbing.errors import InputError

_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_BUSY = (429, 502, 503, 504)
_TRIES = 6
_FIRST_PAUSE = 0.25  # It doubles, unless the server says how long to wait.
_UNUSABLE = (config.ConfigException, yaml.YAMLError, OSError, TypeError, KeyError, AttributeError, UnicodeError)


class ApiConnection(client.ApiClient):  # type: ignore[misc]
    """Making one sends nothing to the cluster."""

    def __init__(self, context: str | None, kubeconfig: str | None) -> None:
        files = (kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
        paths = [Path(file).expanduser().absolute() for file in files if file]
        self.kubeconfig = os.pathsep.join(map(str, paths))
        self._acting_as: list[tuple[str, str]] = []
        settings = client.Configuration()
        try:
            if _OWN_NAMESPACE.exists() and not any(map(Path.exists, paths)):
                config.load_incluster_config(settings)
                self.context, self.namespace = "this pod's", _OWN_NAMESPACE.read_text()
            else:
                self.context, self.namespace = self._load(context, settings)
        except _UNUSABLE as error:
            raise InputError(f"{self.kubeconfig}: no usable kubeconfig: {error}") from None
        except (OAuth2Error, urllib3.exceptions.HTTPError) as error:
            raise InputError(f"{self.kubeconfig}: its token has expired, and cannot be renewed: {error}") from None
        settings.retries = urllib3.Retry(
            total=_TRIES - 1,
            connect=2,
            read=1,
            other=0,
            allowed_methods=None,
            status_forcelist=_BUSY,
            backoff_factor=_FIRST_PAUSE,
            raise_on_status=False,
        )
        super().__init__(settings)

    def _load(self, context: str | None, settings: Any) -> tuple[str, str]:
        """Returns the context and its namespace."""
        merger = KubeConfigMerger(self.kubeconfig)
        if merger.config is None:
            raise FileNotFoundError("there is no such file")
        if context and context not in (names := [one["name"] for one in merger.config.value["contexts"]]):
            raise InputError(f"--context {context}: {self.kubeconfig} has only {', '.join(names)}")
        # kubectl takes the first file's current context, and the client would take the last one's.
        context = context or next(
            filter(None, (one.get("current-context") for one in merger.config_files.values())), None
        )
        # A refresh token may work only once, so its successor goes back into the file, where kubectl looks for it.
        loader = KubeConfigLoader(merger.config, context, config_base_path=None, config_persister=merger.save_changes)
        loader.load_and_set(settings)
        chosen = loader.current_context
        users = {one["name"]: one.value.get("user") for one in merger.config.value["users"]}
        self._acting_as = _impersonation(users.get(chosen["context"].get("user")) or {})
        return chosen["name"], chosen["context"].get("namespace", "")

    def call_api(self, method: str, url: str, header_params: Any = None, *arguments: Any, **keywords: Any) -> Any:
        headers = urllib3.HTTPHeaderDict(header_params or {})
        headers.extend(self._acting_as)
        return super().call_api(method, url, headers, *arguments, **keywords)

    @tenacity.retry(
        retry=tenacity.retry_if_exception(lambda error: getattr(error, "status_code", None) in _BUSY),
        wait=tenacity.wait_exponential(_FIRST_PAUSE),
        stop=tenacity.stop_after_attempt(_TRIES),
        reraise=True,
    )
    def open_websocket(self, path: str, timeout: float) -> websocket.WebSocket:
        """The client's own `stream` drops every header but the token, and so would act as another user."""
        settings = self.configuration
        url = settings.host.rstrip("/").replace("http", "ws", 1) + path
        tokens = [(one["key"], one["value"]) for one in settings.auth_settings().values()]
        tls = {
            "cert_reqs": ssl.CERT_REQUIRED if settings.verify_ssl else ssl.CERT_NONE,
            "ca_certs": settings.ssl_ca_cert or certifi.where(),
            "certfile": settings.cert_file,
            "keyfile": settings.key_file,
            "server_hostname": settings.tls_server_name,
        }
        return websocket.create_connection(
            url,
            timeout,
            header=[f"{name}: {value}" for name, value in (*tokens, *self._acting_as)],
            subprotocols=[ws_client.V5_CHANNEL_PROTOCOL, ws_client.V4_CHANNEL_PROTOCOL],
            sslopt={name: value for name, value in tls.items() if value is not None},
            **(ws_client.websocket_proxycare({}, settings, url, None) if settings.proxy else {}),
        )


def _impersonation(user: dict[str, Any]) -> list[tuple[str, str]]:
    """The headers for a user's `as` keys, which the client ignores."""
    values = {"User": [user.get("as")], "Uid": [user.get("as-uid")], "Group": user.get("as-groups") or []}
    values |= {f"Extra-{quote(name, safe='')}": many for name, many in (user.get("as-user-extra") or {}).items()}
    return [(f"Impersonate-{name}", str(value)) for name, many in values.items() for value in many if value]
