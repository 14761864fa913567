"""How fast stored bundles replay, against an earlier commit on the same bundles."""

import shutil
import subprocess
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

from benchmarks.logs import best_of
from benchmarks.table import Row, print_table

ROOT = Path(__file__).parents[1]
EARLIER = "d5a7d79"
BUNDLES = 100


def run() -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        earlier, bundles = Path(name), Path(name, "bundles")
        archive = subprocess.check_output(["git", "archive", EARLIER, "faultbox", "tests/fixtures/bundles"], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=earlier, check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-q", earlier / "faultbox"], check=True)
        recorded = sorted(file.parent for file in earlier.glob("tests/fixtures/bundles/**/bundle.json"))
        for number, bundle in enumerate(islice(cycle(recorded), BUNDLES)):
            shutil.copytree(bundle, bundles / str(number))
        command = [sys.executable, "-m", "faultbox", "replay", str(bundles)]
        ours, theirs = (best_of(command, cwd=checkout) for checkout in (ROOT, earlier))
    assert all(f"{BUNDLES} passed".encode() in one.output for one in (ours, theirs)), "a bundle did not pass"
    met = ours.seconds <= theirs.seconds / 2
    return [Row(f"Replay {BUNDLES} bundles", str(ours), f"commit {EARLIER}: {theirs}", "half the time", met)]


if __name__ == "__main__":
    print_table(run())
