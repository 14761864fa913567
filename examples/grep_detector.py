#!/usr/bin/env python3
"""A team's own detector, in its simplest form. Put it to the test with:

faultbox run scenarios/ --detector "python3 examples/grep_detector.py" --match kind
"""

import json
import re
import sys
from pathlib import Path

KINDS = {
    "address already in use": "port-collision",
    "invalid device ordinal": "invalid-device-ordinal",
    "cannot import name": "missing-symbol",
}

ranks_by_kind: dict[str, set[int]] = {}
evidence = Path(sys.argv[-1])  # A folder, or one file with --evidence merged-log.
for log in [evidence] if evidence.is_file() else evidence.glob("*/*.log"):
    text = log.read_text(errors="replace").lower()
    for phrase, kind in KINDS.items():
        if phrase in text:
            ranks_by_kind.setdefault(kind, set()).update(map(int, re.findall(r"^rank(\d+)", log.name)))

print(json.dumps({"findings": [{"kind": kind, "ranks": sorted(ranks)} for kind, ranks in ranks_by_kind.items()]}))
