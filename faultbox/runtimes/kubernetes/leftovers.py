"""See that no pod outlives its run. A run holds a lock on a note of where its pods are, for as long as it lives.

As a program, this waits for that lock, and then deletes what is left.
"""

import contextlib
import fcntl
import itertools
import json
import secrets
import subprocess
import sys
from pathlib import Path

import platformdirs

from faultbox.plumbing.errors import HarnessError, InputError
from faultbox.runtimes.kubernetes.api import Api
from faultbox.runtimes.kubernetes.manifest import RUN_LABEL


def _notes() -> Path:
    return platformdirs.user_state_path("faultbox") / "kubernetes"


class Ownership:
    """Pods that carry this run's label, and no others, are deleted when it closes or this process dies."""

    def __init__(self, api: Api) -> None:
        self._api, self.run = api, secrets.token_hex(5)
        self.names = map(f"faultbox-{self.run}-{{}}".format, itertools.count())  # For its pods.
        _notes().mkdir(parents=True, exist_ok=True)
        self._path = _notes() / self.run
        self._note = self._path.open("w")
        fcntl.flock(self._note, fcntl.LOCK_EX)
        json.dump([api.context, api.namespace, api.kubeconfig], self._note)
        self._note.flush()
        self._heir = subprocess.Popen(
            [sys.executable, "-m", __name__, self._path],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def close(self) -> None:
        """Raises HarnessError if the pods may still be there. The note then stays, for `faultbox clean`."""
        self._heir.kill()
        self._heir.wait()
        with self._note:
            self._api.delete_pods(f"{RUN_LABEL}={self.run}")
            self._path.unlink()


def remove_leftovers() -> list[str]:
    """Only clusters on which a run of this user's has died are asked."""
    removed = []
    for path in sorted(_notes().glob("*")):
        with contextlib.suppress(BlockingIOError, FileNotFoundError, json.JSONDecodeError):
            try:
                removed += _settle(path, fcntl.LOCK_NB)
            except (HarnessError, InputError) as error:
                print(f"faultbox: pods labelled {RUN_LABEL}={path.name} may be left: {error}", file=sys.stderr)
    return [f"pod {name}" for name in removed]


def _settle(path: Path, hurry: int = 0) -> list[str]:
    with path.open() as note:
        fcntl.flock(note, fcntl.LOCK_EX | hurry)
        names = Api(*json.load(note)).delete_pods(f"{RUN_LABEL}={path.name}")
        path.unlink(missing_ok=True)
    return names


if __name__ == "__main__":
    _settle(Path(sys.argv[1]))
