"""Why a machine refuses user namespaces, and so what would allow them."""

from pathlib import Path

from faultbox.plumbing.installing import as_root

# Each setting, the value that forbids them, and one that allows them. They are Ubuntu's, Debian's and Red Hat's.
_SWITCHES = (
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("user.max_user_namespaces", "0", "15000"),
)
_MARKS_OF_A_CONTAINER = (".dockerenv", "run/.containerenv", "var/run/secrets/kubernetes.io")


def remedy(root: Path = Path("/")) -> str:
    is_in_container = any((root / mark).exists() for mark in _MARKS_OF_A_CONTAINER)
    steps = []
    if is_in_container:
        steps.append("start this container with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined`")
    for name, forbids, allows in _SWITCHES:
        setting = root / "proc/sys" / name.replace(".", "/")
        if setting.is_file() and setting.read_text(encoding="ascii").strip() == forbids:
            command = f"sysctl {name}={allows}"
            steps.append(f"run `{command}` as root on its host" if is_in_container else as_root(command))
    return ", and ".join(steps) or "leave the chroot or sandbox that forbids them, or ask your administrator"
