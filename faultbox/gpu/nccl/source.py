"""Get the archive of Debian's source package for NCCL, and unpack it."""

import hashlib
import http.client
import re
import urllib.error
import urllib.request
from pathlib import Path

from faultbox.gpu.building import BuildProgress, run_step
from faultbox.gpu.nccl import apt
from faultbox.plumbing.errors import InputError

VARIABLE = "FAULTBOX_NCCL_SOURCE"
PACKAGE = "nvidia-nccl"
OLDEST = (2, 29)  # The CPU kernel needs headers that came with it.

# The release that faultbox is tested with. Debian's snapshot service keeps every file, under its SHA-1.
KNOWN_RELEASE = "2.29.7-1"
KNOWN_FILE = f"{PACKAGE}_{KNOWN_RELEASE}.orig.tar.gz"
KNOWN_SHA256 = "e67239212c395bfdb398a7519491840d06fdf6b599c299f97c7ed0109777bba1"
SNAPSHOT = "https://snapshot.debian.org/file/a7587305c635d8eed79c14771ace2328bff16926"

_MOST_BYTES = 64 << 20  # The known release has 1.3 MB.
_PATIENCE_SECONDS = 30


class Unavailable(InputError):
    """Neither apt nor the snapshot service gave the package."""


def by_hand(build_command: str) -> str:
    return (
        f"save {SNAPSHOT} as {KNOWN_FILE} on a machine that reaches it, copy that here, and run "
        f"`{build_command} --from {KNOWN_FILE}` (for make, set {VARIABLE} to it)"
    )


def is_address(choice: str) -> bool:
    return choice.lower().startswith(("http://", "https://", "file://"))


def chosen_archive(choice: str, folder: Path) -> Path:
    """The user's own file or address."""
    return _download(choice, folder / "download") if is_address(choice) else Path(choice).expanduser()


def debians_archive(folder: Path, progress: BuildProgress) -> Path:
    """The known release wherever it can be had, and only then whichever one apt has now."""
    progress(f"Getting Debian's {PACKAGE}")
    in_apt, complaints = None, []
    try:
        in_apt = apt.download(PACKAGE, KNOWN_RELEASE, folder / "apt")
        if sha256(in_apt) == KNOWN_SHA256:
            return in_apt
    except InputError as error:
        complaints.append(str(error))
    try:
        if sha256(archive := _download(SNAPSHOT, folder / "download")) == KNOWN_SHA256:
            return archive
        complaints.append(f"{SNAPSHOT} gave a file with another hash")
    except InputError as error:
        complaints.append(str(error))
    if in_apt is None:
        raise Unavailable(", and ".join(complaints))
    progress(f"{KNOWN_RELEASE} cannot be had ({complaints[-1]}); trying {in_apt.name}")
    return in_apt


def _download(address: str, file: Path) -> Path:
    try:
        with urllib.request.urlopen(address, timeout=_PATIENCE_SECONDS) as answer:  # It obeys the proxy variables.
            data = answer.read(_MOST_BYTES + 1)
    except (OSError, ValueError, http.client.HTTPException) as error:
        reason = error if isinstance(error, urllib.error.HTTPError) else getattr(error, "reason", error)
        raise InputError(f"{address} could not be fetched ({reason})") from None
    if len(data) > _MOST_BYTES:
        raise InputError(f"{address} is larger than the limit of {_MOST_BYTES >> 20} MiB, so it is not NCCL's source")
    file.write_bytes(data)
    return file


def sha256(archive: Path) -> str:
    try:
        return hashlib.sha256(archive.read_bytes()).hexdigest()
    except OSError as error:
        raise InputError(f"{archive}: {error.strerror}") from None


def unpack(archive: Path, name: str, folder: Path) -> str:
    """Returns NCCL's version. `name` is the file or address, as the user knows it."""
    folder.mkdir()
    command = ["tar", "--extract", "--no-same-owner", "--strip-components=1", f"--file={archive.absolute()}"]
    if not (step := run_step(command, folder)).succeeded:
        raise InputError(f"{name}: cannot be unpacked ({step.complaint('tar: ', 'gzip: ')})")
    version_file = folder / "makefiles/version.mk"
    text = version_file.read_text(encoding="utf-8", errors="replace") if version_file.is_file() else ""
    numbers = re.findall(r"^NCCL_(?:MAJOR|MINOR|PATCH)\s*:?=\s*(\d+)", text, re.MULTILINE)
    if len(numbers) != 3:
        raise InputError(f"{name}: this is not NCCL's source; it should be {KNOWN_FILE}")
    version = ".".join(numbers)
    if tuple(map(int, numbers)) < OLDEST:
        needed = ".".join(map(str, OLDEST))
        raise InputError(f"{name}: NCCL {version} is too old; take {needed} or later, such as {SNAPSHOT}")
    if is_address(name) and KNOWN_RELEASE.startswith(f"{version}-") and sha256(archive) != KNOWN_SHA256:
        raise InputError(f"{name}: it says that it is NCCL {version}, but its hash is not that of {KNOWN_FILE}")
    return version
