"""Where NCCL's source comes from. Every address here is on loopback, or goes to a proxy there that refuses it."""

import hashlib
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from faultbox.gpu.nccl import apt, source
from faultbox.plumbing.errors import InputError
from tests.gpu.nccl_archives import archive, left_in

KNOWN, NEWER = b"the known release", b"a newer one"


@pytest.fixture
def server():
    """It serves `files` by path, and notes each request in `asked`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            served.asked.append(f"{self.command} {self.path}")
            self.send_response(200 if self.path in served.files else 404)
            self.end_headers()
            self.wfile.write(served.files.get(self.path, b""))

        do_CONNECT = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.files, served.asked, served.address = {}, [], f"http://127.0.0.1:{served.server_port}"
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        yield served
        served.shutdown()


@pytest.fixture
def without_apt(tmp_path, server):
    """The variables of a machine that has a compiler and no apt, and whose proxy is the server."""
    (programs := tmp_path / "bin").mkdir()
    for name in ("g++", "make", "tar", "gzip", "python3"):
        (programs / name).symlink_to(f"/usr/bin/{name}")
    return os.environ | {"PATH": str(programs), "https_proxy": server.address, "no_proxy": "127.0.0.1"}


@pytest.mark.parametrize(
    ("in_apt", "in_snapshot", "taken", "asks_snapshot"),
    [
        (KNOWN, KNOWN, KNOWN, False),
        (None, KNOWN, KNOWN, True),
        (NEWER, KNOWN, KNOWN, True),
        (NEWER, None, NEWER, True),
        (NEWER, b"a login page", NEWER, True),
        (None, b"a login page", "another hash", True),
        (None, None, "HTTP Error 404", True),
    ],
)
def test_the_known_release_comes_before_a_newer_one(
    server, tmp_path, monkeypatch, in_apt, in_snapshot, taken, asks_snapshot
):
    def from_apt(*_):
        if in_apt is None:
            raise InputError("no apt")
        (tmp_path / "from-apt").write_bytes(in_apt)
        return tmp_path / "from-apt"

    server.files = {"/file": in_snapshot} if in_snapshot else {}
    monkeypatch.setattr(apt, "download", from_apt)
    monkeypatch.setattr(source, "SNAPSHOT", f"{server.address}/file")
    monkeypatch.setattr(source, "KNOWN_SHA256", hashlib.sha256(KNOWN).hexdigest())
    if isinstance(taken, bytes):
        assert source.debians_archive(tmp_path, lambda *_: None).read_bytes() == taken
    else:
        with pytest.raises(source.Unavailable, match=f"no apt, and .*{taken}"):
            source.debians_archive(tmp_path, lambda *_: None)
    assert bool(server.asked) == asks_snapshot


def test_with_no_way_to_debian_the_message_and_doctor_give_the_address_and_the_command(
    faultbox, cache, server, without_apt
):
    before = faultbox("doctor", "--format=json", env=without_apt)
    outcome = faultbox("build", "--nccl", env=without_apt)
    after = faultbox("doctor", "--format=json", env=without_apt)
    assert server.asked == ["CONNECT snapshot.debian.org:443"]
    assert outcome.code == 2
    before, after = (
        next(one["detail"] for one in each.json["checks"] if one["name"] == "NCCL") for each in (before, after)
    )
    assert source.SNAPSHOT in before
    for advice in (outcome.err, after):
        assert f"save {source.SNAPSHOT} as" in advice
        assert f"`faultbox build --nccl --from {source.KNOWN_FILE}`" in advice
        assert "`faultbox build --nccl`" not in advice


@pytest.mark.parametrize(
    ("version", "path", "reason"),
    [
        ((30, 7), "/nccl.tar.gz", "a rule is missing"),  # So it was fetched and unpacked, and make has read it.
        ((30, 7), "/other", "HTTP Error 404"),
        ((29, 7), "/nccl.tar.gz", "its hash is not that of"),
        ((28, 9), "/nccl.tar.gz", "NCCL 2.28.9 is too old; take 2.29 or later"),
    ],
)
def test_the_variable_names_an_address(faultbox, cache, server, tmp_path, version, path, reason):
    server.files = {"/nccl.tar.gz": archive(tmp_path, *version).read_bytes()}
    outcome = faultbox("build", "--nccl", env=os.environ | {source.VARIABLE: server.address + path})
    assert (outcome.code, reason in outcome.err, left_in(cache)) == (2, True, []), outcome.err


def test_apt_asks_no_third_party_and_no_other_system_for_debians_suites(tmp_path, monkeypatch):
    if not apt.is_debians():
        pytest.skip("this is not Debian")
    (tmp_path / "sources.list").write_text(
        "deb http://127.0.0.1:1/vendor stable main\n"
        "deb http://127.0.0.1:1/debian-tools nightly main\n"
        "deb http://127.0.0.1:1/debian stable main contrib\n"
    )
    (tmp_path / "apt.conf").write_text(f'Dir::Etc::SourceList "{tmp_path}/sources.list"; Dir::Etc::SourceParts "-";')
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    assert apt._mirrors(tmp_path) == ["http://127.0.0.1:1/debian/"]
    monkeypatch.setattr("platform.freedesktop_os_release", lambda: {"ID": "ubuntu", "ID_LIKE": "debian"})
    with pytest.raises(InputError, match="no apt for Debian"):
        apt.download(source.PACKAGE, source.KNOWN_RELEASE, tmp_path)
