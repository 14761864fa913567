"""Messages cross a channel unchanged, and mypy knows their fields."""

import socket
import subprocess
import sys

import pytest

from faultbox.node.messages import Goodbye, HookPlan, MethodCall, Ping, Preparation
from faultbox.node.protocol import Channel
from tests.conftest import ROOT


def test_nested_messages_bytes_and_the_users_names_arrive_as_they_were_sent():
    variables, files = {"is": "Goodbye", "base64": "\n\udcff", "UNSET": None}, {"lib.so": bytes(range(256))}
    job = Preparation(variables, HookPlan(points=["step:2"]), files, {}, {}, own_network=True)
    here, there = socket.socketpair()
    with there:
        with here:
            for message in (Ping(), MethodCall("prepare", {"job": job})):
                Channel(here.fileno()).send(message)
        channel = Channel(there.fileno())
        got = channel.receive(MethodCall).arguments["job"]
        with pytest.raises(EOFError):
            channel.receive(Goodbye)
    assert (got.variables, got.files, got.own_network) == (variables, files, True)
    assert (got.plan.points, got.plan.timeout) == (["step:2"], None)


def test_mypy_finds_a_misspelt_field(tmp_path):
    slips = ["HookPlan(may_restrat=True)", "HookPlan().may_restrat", "RankExited(1)", "RankExited(1, '0')"]
    source = "\n".join(["from messages import *", *slips, "HookPlan(may_restart=True).timeout", "RankExited(1, 0)"])
    (tmp_path / "messages.py").write_bytes((ROOT / "faultbox/node/messages.py").read_bytes())
    checked = subprocess.run([sys.executable, "-m", "mypy", "-c", source], cwd=tmp_path, capture_output=True, text=True)
    assert [line.split(":")[1] for line in checked.stdout.splitlines() if ": error:" in line] == ["2", "3", "4", "5"]
