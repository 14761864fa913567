"""The names in a path that say who or where. Every site lays its storage out in its own way, so none is assumed."""

import re
from collections.abc import Iterator

PATH = re.compile(r"(?<![\w.:/~-])(?:/[\w.+@=-]{1,100}){2,40}")

# The system's own, and where torch and NCCL were compiled.
_PUBLIC_ROOT = re.compile(r"usr|lib\w*|s?bin|etc|dev|proc|sys|run|var|opt|tmp|nix|root|pytorch|__w|build|dvs|croot")
_HOME = re.compile(r"home\w{0,2}|[Uu]sers?|u|people")
_SHARED_STORAGE = re.compile(
    r"\w{0,12}(?:scratch|lustre|gpfs|storage)[\w-]{0,12}|(?:[a-z]{0,4}fs[wx]?|ceph|weka|vast|nas|store)\d{0,3}"
    r"|(?:work|data|disk|ssd|raid|proj(?:ects?)?|vol|share|public)\d{0,3}|mnt|media|net|cluster|global|lus|[npg]"
)
# From one of these on, a path is the same for everybody.
_SOFTWARE = re.compile(r"\.?(?:\w{0,5}conda\d?|\w{0,5}forge\d?|\w*envs?|cache|local)|lib\w*|bin|\w+-packages|torch|src")
_COMMON = re.compile(
    r"(?:check ?point|ckpt|code|config|dataset|example|experiment|file|group|job|log|model|output|repo|result|run"
    r"|script|test|tool|app|git|github|hpc|pub|python|shared|software|sw|temp|tmp|train(?:ing)?|work(?:space|dir|er)"
    r"|node|rank|site|fast|big|large|private|faultbox[\w-]*)s?\d*|[\d._-]+|..?",
    re.IGNORECASE,
)
_OWNERS = 2  # As in /lustre/GROUP/USER.


def private_folders(path: str) -> list[tuple[int, bool]]:
    """The places in `path.split("/")` of the names to hide. True marks one that is likely a user's or a group's."""
    parts = path.split("/")
    if _PUBLIC_ROOT.fullmatch(parts[1]):
        return []
    places: list[tuple[int, bool]] = []
    owners = 0
    for place, name in enumerate(parts[1:], start=1):
        if _SOFTWARE.fullmatch(name) or (place == len(parts) - 1 and ("." in name or len(places) >= _OWNERS)):
            break
        if _HOME.fullmatch(name):
            owners = 1
        elif _SHARED_STORAGE.fullmatch(name):
            owners = max(owners, _OWNERS - len(places))
        elif not _COMMON.fullmatch(name) and (owners > 0 or len(places) < _OWNERS):
            places.append((place, owners > 0))
            owners -= 1
            if _HOME.fullmatch(parts[place - 1]) and owners == 0:
                break
    return places


def owners_in_paths(text: str) -> Iterator[str]:
    """A folder that is named after a package, as a checkout is, has no owner's name."""
    for path in dict.fromkeys(PATH.findall(text)):
        parts = path.split("/")
        for place, is_owner in private_folders(path):
            if is_owner and parts[place].lower() not in map(str.lower, parts[place + 1 :]):
                yield parts[place]
