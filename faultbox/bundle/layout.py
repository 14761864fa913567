"""What a bundle is, on disk."""

import os
from collections.abc import Iterator
from pathlib import Path

EVIDENCE, SCENARIO, RECORD, INJECTIONS = "evidence", "scenario.yaml", "bundle.json", "injection.json"
LINE_ORDER = "order.json"


def is_bundle(folder: Path) -> bool:
    """One that a run wrote, or a case made by hand of evidence and an `expect`."""
    return (folder / EVIDENCE).is_dir() and any((folder / name).is_file() for name in (SCENARIO, RECORD))


def bundle_folders(root: Path) -> Iterator[Path]:
    for folder, subfolders, _ in os.walk(root):
        subfolders.sort()
        if EVIDENCE in subfolders and is_bundle(Path(folder)):
            subfolders.remove(EVIDENCE)
            yield Path(folder)
