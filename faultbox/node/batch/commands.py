"""The programs that lead a batch job's PATH."""

from __future__ import annotations

import os
import shlex
import signal
import sys

from ..protocol import PACKAGE_FOLDER
from .client import AgentClient
from .options import Unsupported
from .scontrol import scontrol
from .srun import srun
from .ssh import ssh

_COMMANDS = {"srun": srun, "scontrol": scontrol, "ssh": ssh}
_REFUSED = ("sacct", "salloc", "sbatch", "sbcast", "scancel", "sinfo", "squeue", "sstat", "scp")


def install(folder: str, shell: str) -> None:
    """They run without the job's hooks, since they are no part of the job."""
    startup = os.path.join(PACKAGE_FOLDER, "startup")
    code = f"import sys; sys.path.append({startup!r}); from faultbox_node.batch.commands import main; main()"
    os.mkdir(folder)
    for name in (*_COMMANDS, *_REFUSED):
        with open(os.path.join(folder, name), "w") as file:
            file.write(f'#!{shell}\nexec {shlex.join([sys.executable, "-I", "-S", "-c", code, name])} "$@"\n')
        os.chmod(file.name, 0o755)


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    name, *arguments = sys.argv[1:]
    client = AgentClient()
    if name not in _COMMANDS:
        client.refuse(f"{name} is not supported; only {', '.join(_COMMANDS)} are")
    try:
        sys.exit(_COMMANDS[name](client, arguments))
    except Unsupported as reason:
        client.refuse(f"{name}: {reason}")
