"""Download a source package of Debian's through apt, as any user, and leave apt's own state alone."""

import platform
import re
import shutil
from pathlib import Path

from faultbox.gpu.building import run_step
from faultbox.plumbing.errors import InputError

_SUITE = "sid"  # Debian's releases have only older versions of NCCL.
_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

# The machine's own settings still hold, such as its proxy. Its lists, caches and hooks are left alone.
_SETTINGS = """\
#clear APT::Update;
#clear APT::Default-Release;
APT::Update::Error-Mode "any";
Dir::Etc::SourceList "{state}/sources.list";
Dir::Etc::SourceParts "-";
Dir::State::Lists "{state}/lists";
Dir::State::status "/dev/null";
Dir::Cache "{state}";
"""


def is_debians() -> bool:
    """Ubuntu has apt too, but its mirrors have none of Debian's suites."""
    return shutil.which("apt-get") is not None and _KEYRING.exists() and _system().get("ID") == "debian"


def download(package: str, release: str, state: Path) -> Path:
    """The archive of that release, or else of the newest. apt checks it against Debian's signed index."""
    if not is_debians():
        raise InputError("this machine has no apt for Debian")
    (state / "lists/partial").mkdir(parents=True)
    (state / "apt.conf").write_text(_SETTINGS.format(state=state), encoding="utf-8")
    options = ["--quiet", "--config-file=apt.conf"]
    complaints = []
    for mirror in _mirrors(state):
        entry = f"deb-src [signed-by={_KEYRING}] {mirror} {_SUITE} contrib non-free\n"
        (state / "sources.list").write_text(entry, encoding="utf-8")
        step = run_step(["apt-get", *options, "update"], state)
        if step.succeeded:
            listed = "\n".join(run_step(["apt-cache", *options, "madison", package], state).lines)
            version = re.search(rf"\| *({re.escape(release)}-\S+)", listed)
            wanted = f"{package}={version[1]}" if version else package
            step = run_step(["apt-get", *options, "source", "--download-only", "--tar-only", wanted], state)
        if step.succeeded and (archive := next(state.glob(f"{package}_*.orig.tar.*z"), None)):
            return archive
        complaints.append(step.complaint("E: ").removeprefix("E: "))
    reason = complaints[0] if complaints else "its sources name no Debian mirror"
    raise InputError(f"apt could not get {package} ({reason})")


def _mirrors(folder: Path) -> list[str]:
    """Those in apt's sources that carry this system itself, and no third party's packages."""
    suites = {_system().get("VERSION_CODENAME"), "oldstable", "stable", "testing", "unstable", _SUITE}
    command = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE) $(COMPONENT)"]
    entries = (re.fullmatch(r"(\S+) (\S+) main", line) for line in run_step(command, folder).lines)
    mirrors = list(dict.fromkeys(entry[1] for entry in entries if entry and entry[2] in suites))
    return [mirror for mirror in mirrors if "debian" in mirror] or mirrors


def _system() -> dict[str, str]:
    try:
        return platform.freedesktop_os_release()
    except OSError:
        return {}
