"""What to ask the engine for, as plain data. Containers of one blueprint can stand in for each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from faultbox.model.job import ROOMY_SHM_MIB
from faultbox.node.protocol import PACKAGE_FOLDER, STARTUP_FOLDER
from faultbox.runtimes import host
from faultbox.runtimes.contract import ServerKind, Spec
from faultbox.runtimes.docker import gpu_requests
from faultbox.runtimes.docker.image import Image
from faultbox.runtimes.docker.leftovers import RUN, Labels

PYTHON, PY_SPY = "python3", "/mnt/py-spy"
_SCRATCH, _SMALL_DISK, _SCRIPTS = "/mnt/scratch", "/mnt/disk", "/mnt/scripts"
_RESIDENT = f"""\
import sys, tempfile
sys.path.insert(0, {STARTUP_FOLDER!r})
from faultbox_node.resident import Resident
Resident(tempfile.mkdtemp(prefix="faultbox-"), has_outer_job=False).run()
"""


def moved_folders(folders: Sequence[Path]) -> dict[Path, str]:
    """The user's folders keep their paths, but for one such as /tmp, which would hide the image's own."""
    return {folder: f"/mnt/folder{number}" for number, folder in enumerate(folders) if len(folder.parts) <= 2}


@dataclass(frozen=True)
class Blueprint:
    image: Image
    host_name: str  # A container cannot change it.
    server: ServerKind | None = None  # Only one, since each holds an import of torch in memory.
    libraries: tuple[Path, ...] = ()
    folders: tuple[Path, ...] = ()
    shm_mib: int = ROOMY_SHM_MIB
    disk_mib: int | None = None
    gpus: tuple[str, ...] = ()

    @classmethod
    def of(cls, spec: Spec, image: Image, index: int, gpus: Sequence[str] = ()) -> "Blueprint":
        node = spec.nodes[index]
        shared = (spec.warm, spec.variables), spec.libraries, spec.folders
        return cls(image, f"node{index}", *shared, node.shm_mib, node.disk_mib, tuple(dict.fromkeys(gpus)))

    @property
    def work(self) -> str | None:
        """The working folder, if the agent is not to choose it."""
        return _SMALL_DISK if self.disk_mib else None

    def request(self, labels: Labels) -> dict[str, Any]:
        """The arguments of `create_container`, but for the host configuration."""
        loan = self.image.loan
        borrowing = ["-I", f"{PACKAGE_FOLDER}/borrow.py", _SCRIPTS, ":".join(loan.search_path)] if loan else []
        return {
            "image": self.image.id,
            "entrypoint": [PYTHON, *borrowing, "-c", _RESIDENT],
            "hostname": self.host_name,
            "user": "0",  # Capabilities are root's.
            "working_dir": "/",
            # Added to the image's own. CUDA images ask for every GPU, and get them under NVIDIA's runtime.
            "environment": {"TMPDIR": _SCRATCH, "NVIDIA_VISIBLE_DEVICES": ",".join(self.gpus) or "void"},
            "labels": dict(labels),
            "healthcheck": {"test": ["NONE"]},
            "use_config_proxy": False,
            # Attached, the SDK also sets StdinOnce: when faultbox dies the input ends, and so does the resident.
            "stdin_open": True,
            "detach": False,
        }

    def host_settings(self, labels: Labels, info: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments of `create_host_config`."""
        gpus = gpu_requests.gpu_settings(self.gpus, info) if self.gpus else {}
        return {
            "init": True,
            "auto_remove": True,
            "log_config": {"type": "none"},  # The output is the channel, with every log and dump in it.
            "network_mode": "none",
            "cap_add": ["NET_ADMIN", "SYS_PTRACE"],
            "security_opt": ["label=disable"],  # Under SELinux, the other way to read a mount is to relabel it.
            "sysctls": {"net.ipv4.tcp_max_tw_buckets": "0"},  # Or one job's TIME_WAIT would hold the next one's port.
            "ipc_mode": "private",
            "shm_size": self.shm_mib << 20,
            "tmpfs": {_SMALL_DISK: f"size={self.disk_mib}m,exec"} if self.disk_mib else {},
            "mounts": self._mounts(labels),
            **gpus,
            "ulimits": [{"Name": "core", "Soft": 0, "Hard": 0}, *gpus.get("ulimits", ())],
        }

    def _mounts(self, labels: Labels) -> list[dict[str, Any]]:
        loan, moved = self.image.loan, moved_folders(self.folders)
        same_path = [PACKAGE_FOLDER, *self.libraries, *(loan.mounted if loan else ())]
        sources = {str(folder): str(folder) for folder in same_path}
        sources |= {moved.get(folder, str(folder)): str(folder) for folder in self.folders}
        if loan:
            sources[_SCRIPTS] = loan.scripts
        if py_spy := host.py_spy():
            sources[PY_SPY] = py_spy
        # The engine makes the volume on first use. Simulated GPUs on different nodes meet there.
        scratch = {"Type": "volume", "Source": labels[RUN], "Target": _SCRATCH, "VolumeOptions": {"Labels": labels}}
        binds = ({"Type": "bind", "Source": here, "Target": there, "ReadOnly": True} for there, here in sources.items())
        return [scratch, *binds]
