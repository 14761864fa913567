"""The command that installs something on this machine, for a message to advise."""

import os
import shlex
import shutil
from pathlib import Path

# Each system's installer, and its names for the packages that Debian calls otherwise.
_INSTALLERS = {
    "apt-get": ("apt-get install", {}),
    "dnf": ("dnf install", {"g++": "gcc-c++", "libc6-dev": "glibc-devel"}),
    "yum": ("yum install", {"g++": "gcc-c++", "libc6-dev": "glibc-devel"}),
    "zypper": ("zypper install", {"g++": "gcc-c++", "libc6-dev": "glibc-devel"}),
    "pacman": ("pacman -S", {"g++": "gcc", "libc6-dev": "glibc"}),
}


def system_packages(*debian_names: str) -> str:
    """Such as "run `sudo dnf install gcc-c++`"."""
    for program, (command, names) in _INSTALLERS.items():
        if shutil.which(program):
            return as_root(" ".join([command, *(names.get(name, name) for name in debian_names)]))
    return f"install {' and '.join(debian_names)}"


def as_root(command: str) -> str:
    if os.geteuid() == 0:
        return f"run `{command}`"
    return f"run `sudo {command}`" if shutil.which("sudo") else f"have root run `{command}`"


def python_packages(python: str, *requirements: str) -> str:
    """For that interpreter's environment, whether or not it is the active one."""
    installer = ["uv", "pip", "install", "--python", python] if is_uvs(python) else [python, "-m", "pip", "install"]
    return f"run `{shlex.join([*installer, *requirements])}`"


def is_uvs(python: str) -> bool:
    """Whether uv made this interpreter's environment, and is here. Such an environment has no pip."""
    settings = Path(python).parent.parent / "pyvenv.cfg"
    return settings.is_file() and b"\nuv = " in settings.read_bytes() and shutil.which("uv") is not None
