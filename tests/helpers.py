import json
import time
from pathlib import Path

import psutil


def after_ranks(command="true"):
    """A `job.command` that first starts the node's ranks, which import nothing and end at once."""
    rank = "RANK=$((NODE_RANK * NPROC_PER_NODE + n - 1)) LOCAL_RANK=$((n - 1)) python3 -c pass"
    return f"for n in $(seq $NPROC_PER_NODE); do {rank}; done; {command}"


def not_passed(outcome):
    """Each result that is no pass, with its problems: what an assertion should show."""
    assert outcome.out, outcome.err
    return {name: result["problems"] for name, result in outcome.results.items() if result["verdict"] != "pass"}


def nodes_of(bundle):
    return [json.loads(file.read_text()) for file in sorted(Path(bundle).glob("evidence/node*/node.json"))]


def ranks_of(bundle):
    """Each rank's first life."""
    return {life["rank"]: life for node in nodes_of(bundle) for life in node["ranks"] if not life["attempt"]}


def log_of(bundle, name):
    (file,) = Path(bundle).glob(f"evidence/{name}" if "/" in name else f"evidence/*/{name}")
    return file.read_text()


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def processes_started_with(variable, value):
    """Every live process that descends from one that had this variable, even if it has left its family."""
    found = []
    for process in psutil.process_iter(["environ", "status"]):
        marked = (process.info["environ"] or {}).get(variable, "").startswith(value)
        if marked and process.info["status"] != psutil.STATUS_ZOMBIE:
            found.append(process)
    return found
