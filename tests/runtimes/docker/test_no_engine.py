"""Finding the engine, and doing without one. These need no Docker."""

import hashlib
import json
import os
import socket
import subprocess
import sys

import pytest

from faultbox.runtimes.docker.engine import address
from faultbox.runtimes.docker.leftovers import remove_leftovers
from tests.conftest import ROOT


@pytest.fixture
def dead_socket(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # The whole path may be too long to bind.
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("dead.sock")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/dead.sock")
    return os.environ["DOCKER_HOST"]


@pytest.mark.parametrize("command", [["run", ROOT / "scenarios/healthy.yaml", "--runtime=docker"], ["build"]])
def test_a_dead_socket_is_one_message(faultbox, dead_socket, command, tmp_path):
    outcome = faultbox(*command)
    [message] = outcome.err.splitlines()
    assert outcome.code == 2
    assert f"no Docker engine answers at {dead_socket}" in message
    assert not (tmp_path / "faultbox-results").exists()


def test_a_remote_engine_is_refused_without_being_dialled(faultbox):
    with socket.create_server(("127.0.0.1", 0)) as server:
        environment = {**os.environ, "DOCKER_HOST": f"tcp://127.0.0.1:{server.getsockname()[1]}"}
        outcome = faultbox("run", ROOT / "scenarios/healthy.yaml", "--runtime=docker", env=environment)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert outcome.code == 2
    assert "cannot mount this machine's files" in outcome.err


@pytest.mark.usefixtures("dead_socket")
def test_without_an_engine_there_are_no_leftovers():
    assert remove_leftovers() == []


@pytest.mark.usefixtures("dead_socket")
@pytest.mark.job
def test_auto_does_not_load_the_sdk_without_an_engine():
    program = (
        "import sys; from faultbox.runtimes import Settings, open_runtime\n"
        "open_runtime('auto', Settings()).close(); print('docker' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


def test_the_current_context_is_followed_unless_docker_host_is_set(tmp_path, monkeypatch):
    context = tmp_path / "contexts/meta" / hashlib.sha256(b"rootless").hexdigest()
    context.mkdir(parents=True)
    (context / "meta.json").write_text(json.dumps({"Endpoints": {"docker": {"Host": "unix:///rootless.sock"}}}))
    (tmp_path / "config.json").write_text(json.dumps({"currentContext": "rootless"}))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    for name in ("DOCKER_HOST", "DOCKER_CONTEXT"):
        monkeypatch.delenv(name, raising=False)
    assert address() == "unix:///rootless.sock"
    monkeypatch.setenv("DOCKER_HOST", "unix:///chosen.sock")
    assert address() == "unix:///chosen.sock"
