"""Decide which of a report's words may go into a scenario, which people will share and run."""

import keyword
import re
import sys
from types import ModuleType

from faultbox.privacy.recogniser import mentions_in, private_words, spellings
from faultbox.reproduce.clues import Clue, Clues
from faultbox.reproduce.report_text import Source

_LOOKS_RANDOM = re.compile(r"[0-9a-f]{32}")
_USUAL_INTERFACE = re.compile(
    r"lo$|(?:eth|en[ops]?|enP|em|p\d+p|ib[ops]?|ibP|bond|team|br|virbr|docker|wl[a-z]{1,2}|hsn|net|nic|tun|vlan|rdma)\d"
)
_MAC_ADDRESS = re.compile(r"(?:enx|wlx)[0-9a-f]{12}")

# Settings that cannot load code, write a file, name a machine or break the job, with the values that they may take.
_SWITCH, _NUMBER = "[01]", r"\d{1,3}"
_HARMLESS = {
    "NCCL_DEBUG": "(?i:VERSION|WARN|INFO)",
    "NCCL_P2P_DISABLE": _SWITCH,
    "NCCL_P2P_LEVEL": "LOC|NVL|PIX|PXB|PHB|SYS|[0-5]",
    "NCCL_SHM_DISABLE": _SWITCH,
    "NCCL_IB_DISABLE": _SWITCH,
    "NCCL_IB_GID_INDEX": _NUMBER,
    "NCCL_IB_RETRY_CNT": _NUMBER,
    "NCCL_IB_TIMEOUT": _NUMBER,
    "NCCL_NET_GDR_LEVEL": "LOC|PIX|PXB|PHB|SYS|[0-5]",
    "NCCL_CROSS_NIC": "[0-2]",
    "NCCL_CUMEM_ENABLE": "0",
    "NCCL_NVLS_ENABLE": "0",
    "NCCL_ALGO": "(?i:Ring|Tree)",
    "NCCL_PROTO": "(?i:Simple|LL)",
    "NCCL_SOCKET_FAMILY": "AF_INET",
    "NCCL_SOCKET_NTHREADS": "[1-4]",
    "NCCL_NSOCKS_PERTHREAD": "[1-4]",
    "NCCL_MAX_NCHANNELS": "[1-8]",
    "NCCL_MIN_NCHANNELS": "[1-4]",
    "NCCL_BLOCKING_WAIT": _SWITCH,
    "TORCH_NCCL_BLOCKING_WAIT": _SWITCH,
    "NCCL_ASYNC_ERROR_HANDLING": "[1-3]",
    "TORCH_NCCL_ASYNC_ERROR_HANDLING": "[1-3]",
    "TORCH_DISTRIBUTED_DEBUG": "INFO|DETAIL",
    "CUDA_DEVICE_MAX_CONNECTIONS": "[1-8]",
}
_NAME = r"((?:TORCH_)?NCCL_[A-Z0-9_]{1,40}|CUDA_DEVICE_MAX_CONNECTIONS|TORCH_DISTRIBUTED_DEBUG)"
# Not "run with NCCL_DEBUG=INFO", which is advice.
_SETTINGS = [
    rf"(?<!with )(?<!etting )(?<![Ss]et )\b{_NAME}=[\"']?([^\s\"']{{1,200}})",
    rf"\b{_NAME} set by environment to (\S{{1,200}}?)\.?(?!\S)",
    rf"environ\[[\"']{_NAME}[\"']\] ?= ?[\"']([^\s\"']{{1,200}})",
]

# A job has these loaded already, so a stub of that name would edit or import the real one.
_LOADED_BY_TORCH = {
    "torch", "torchgen", "functorch", "triton", "cuda", "nvidia", "pynvml", "numpy", "sympy", "mpmath", "networkx",
    "jinja2", "markupsafe", "filelock", "fsspec", "typing_extensions", "tqdm", "dill", "optree", "opt_einsum",
    "faultbox", "faultbox_node", "training_arguments", "training_setup", "sitecustomize",
}  # fmt: skip
_STANDARD_BUT_UNUSED = {
    "antigravity", "audioop", "cgi", "curses", "distutils", "imghdr", "imp", "sqlite3", "_sqlite3", "this", "tkinter",
    "_tkinter", "tomllib", "turtle", "webbrowser", "zoneinfo",
}  # fmt: skip


class Vetting:
    """The user names, host names and secrets that a report shows, and what is safe to take from it."""

    def __init__(self, source: Source) -> None:
        self._source = source
        found = private_words(source.private)
        self._words = {_spaced(word) for kind, name in found for word in spellings(kind, name)}

    def allows(self, name: str) -> bool:
        spaced = _spaced(name)
        # A short word is inside too many names by chance, so it counts only as a whole part of one.
        private = any(word in spaced if len(word) > 4 else f" {word} " in f" {spaced} " for word in self._words)
        return not private and not _LOOKS_RANDOM.search(name) and not any(private_words(mentions_in([name])))

    def allows_identifier(self, name: str) -> bool:
        well_formed = name.isascii() and name.isidentifier() and not keyword.iskeyword(name) and len(name) <= 1000
        return well_formed and not _belongs_to_every_module(name) and self.allows(name)

    def allows_module(self, name: str) -> bool:
        return len(name) <= 200 and all(map(self.allows_identifier, name.split(".")))

    def allows_interface(self, name: str) -> bool:
        well_formed = re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{1,14}|[a-z][a-z0-9]{1,9}\.[0-9]{1,4}", name)
        if not well_formed or _MAC_ADDRESS.match(name) or not self.allows(name):
            return False
        # Gloo has one message for an interface and for a host name that it cannot find.
        return bool(_USUAL_INTERFACE.match(name) or any(self._source.find(rf"IFNAME\b.{{1,24}}{re.escape(name)}")))

    def variables(self) -> tuple[dict[str, Clue[str]], list[str]]:
        """The report's settings that carry over, and the names of those that do not."""
        settings: dict[str, Clue[str]] = {}
        for pattern in _SETTINGS:
            for match, line in self._source.find(pattern):
                settings.setdefault(match[1], Clue(match[2], line))
        kept = {name: clue for name, clue in settings.items() if re.fullmatch(_HARMLESS.get(name, ""), clue.value)}
        return kept, sorted(name for name in settings.keys() - kept.keys() if self.allows(name))

    def interface(self, clues: Clues) -> Clue[str] | None:
        return clues.interface if clues.interface and self.allows_interface(clues.interface.value) else None


def is_loaded_by_every_job(module: str) -> bool:
    package = module.partition(".")[0]
    return package in (sys.stdlib_module_names - _STANDARD_BUT_UNUSED) | _LOADED_BY_TORCH or package.startswith("__")


def _belongs_to_every_module(name: str) -> bool:
    return hasattr(ModuleType("empty"), name) or name in ("__path__", "__all__", "__getattr__", "__debug__")


def _spaced(word: str) -> str:
    return re.sub(r"[\W_]+", " ", word).strip().lower()
