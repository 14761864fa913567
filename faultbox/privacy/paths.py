"""The names in a path that say who or where. Every site lays its storage out in its own way, so none is assumed."""

import re
from collections.abc import Iterator
from itertools import pairwise

from faultbox.privacy.search import Telltale

# The system's own, and where torch and NCCL were compiled.
_PUBLIC_ROOT = re.compile(r"usr|lib\w*|s?bin|etc|proc|sys|run|nix|pytorch|__w|build|dvs|croot")
# The system's too, but users make folders of their own there.
_OPEN_ROOT = re.compile(r"var|opt|tmp|srv|dev|root")
_OPEN_FOLDERS = frozenset({"tmp", "srv", "shm"})
_HOME = re.compile(r"home\w{0,2}|[Uu]sers?|u|people")
_SHARED_STORAGE = re.compile(
    r"\w{0,12}(?:scratch|lustre|gpfs|storage)[\w-]{0,12}|(?:[a-z]{0,4}fs[wx]?|ceph|weka|vast|nas|store)\d{0,3}"
    r"|(?:work|data|disk|ssd|raid|proj(?:ects?)?|vol|share|public)\d{0,3}"
    r"|\w{1,12}[_-]work|Volumes|cdirs|mnt|media|net|cluster|global|lus|[npg]"
)
# From one of these on, a path is the same for everybody.
_SOFTWARE = re.compile(r"\.?(?:\w{0,5}conda\d?|\w{0,5}forge\d?|\w*envs?|cache|local)|lib\w*|bin|\w+-packages|torch|src")
_COMMON = re.compile(
    r"(?:check ?point|ckpt|code|config|dataset|example|experiment|file|group|job|log|model|output|repo|result|run"
    r"|script|test|tool|app|git|github|hpc|pub|python|shared|software|sw|temp|tmp|train(?:ing)?|work(?:space|dir|er)"
    r"|node|rank|site|fast|big|large|private|faultbox[\w-]*|triton|ray|wandb|spool|slurmd?|nvidia|nccl|hpcx|amazon|rocm"
    r"|shm|nccl-\w+|torch_[\d_]+|mlruns|default_pg|ml|intel|pytorch|tmp\w{8}|torch(?:elastic|inductor)_\w+|pytest-[\w-]+|pip-[\w-]+)s?\d*|[\d._-]+|..?",
    re.IGNORECASE,
)
_OWNERS = 2  # As in /lustre/GROUP/USER.
_MOST_FOLDERS = 4  # Below those, a data set has folders without number.


def _private_folders(path: str) -> Iterator[tuple[str, str]]:
    """A `user` is likely a user's or a group's name. A `folder` may be one, but may as well be a word of the log."""
    parts = path.split("/")[1:]
    if _PUBLIC_ROOT.fullmatch(parts[0]):
        return
    is_open = bool(_OPEN_ROOT.fullmatch(parts[0]))
    found, users, owners = 0, 0, 0
    for place, name in enumerate(parts):
        if _SOFTWARE.fullmatch(name):
            yield from _environment(parts[place:])
            break
        if place == len(parts) - 1 and "." in name:
            break
        if name == "user" and place and parts[place - 1] == "home":
            break
        is_unknown = found < _MOST_FOLDERS and (not is_open or not _OPEN_FOLDERS.isdisjoint(parts[:place]))
        if _HOME.fullmatch(name):
            owners = 1
        elif _SHARED_STORAGE.fullmatch(name):
            owners = max(owners, _OWNERS - users)
        elif not _COMMON.fullmatch(name) and (owners > 0 or is_unknown):
            # A folder that is named after a package, as a checkout is, has no owner's name.
            is_owner = owners > 0 and name.lower() not in map(str.lower, parts[place + 1 :])
            yield "user" if is_owner else "folder", name
            found, users, owners = found + 1, users + is_owner, owners - 1
            if _HOME.fullmatch(parts[place - 1]) and owners == 0:
                yield from _environment(parts[place:])
                break


def _environment(parts: list[str]) -> Iterator[tuple[str, str]]:
    """People name a conda environment after themselves or their project."""
    for parent, name in pairwise(parts):
        if parent == "envs" and not (_COMMON.fullmatch(name) or _SOFTWARE.fullmatch(name)):
            yield "folder", name


def _windows_folders(path: str) -> Iterator[tuple[str, str]]:
    return _private_folders(re.sub(r"\\+", "/", path))


def _own_folders(path: str) -> Iterator[tuple[str, str]]:
    """Below a home folder, or above the working one."""
    return (("folder", name) for _, name in _private_folders(f"/workspace{path}"))


def _folders_in_bucket(path: str) -> Iterator[tuple[str, str]]:
    return _private_folders(f"/storage{path}")


_FOLDER = r"[\w.+@=-]{1,100}"
# Without the file's name, which differs from line to line.
_MORE = rf"(?:/{_FOLDER}(?=/)|/[\w+@=-]{{1,100}}(?![\w.+@=-])|/[\w+@=-]{{1,100}}(?=\.\s))"
PATH_TELLTALES = [
    Telltale(
        rf"(?P<path>/(?:(?<![\w./~-]/)(?<!://)|(?<=:///)|(?<=\\n/)|(?<=\dm/)|(?<= -[IL]/)){_FOLDER}{_MORE}{{1,12}})",
        path=_private_folders,
    ),
    Telltale(
        rf"(?:s3[an]?|gs|gcs|oss|az|abfss?|wasbs?|r2|hdfs)://[\w.@:-]*(?P<path>{_MORE}{{1,12}})",
        path=_folders_in_bucket,
    ),
    Telltale(rf"(?:~|\$\{{?[A-Z]{{4,9}}\}}?|\.\./\.\.)(?P<path>{_MORE}{{1,12}})", path=_own_folders),
    Telltale(rf"(?:(?<!\w)[C-Z]:(?!\\n)|(?<!\S)\\)(?P<path>(?:\\{{1,2}}{_FOLDER}){{3,12}})", path=_windows_folders),
]
