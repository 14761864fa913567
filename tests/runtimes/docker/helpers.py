import io
import json
import shutil
from pathlib import Path

import yaml

from tests.helpers import after_ranks, eventually

JOBS = Path(__file__).with_name("jobs")


def scenario(path, expect=(), faults=(), **job):
    """Write a scenario, with the programs of jobs/ beside it. A command with no launcher gets idle ranks."""
    if "command" in job and "torchrun" not in job["command"]:
        job["command"] = after_ranks(job["command"])
    shutil.copytree(JOBS, path.parent, dirs_exist_ok=True)
    path.write_text(yaml.safe_dump({"job": job, "faults": list(faults), "expect": list(expect)}, sort_keys=False))
    return path


def seen_by(result, node=0):
    """What jobs/look.py printed."""
    return json.loads(log_of(result, node).splitlines()[-1])


def log_of(result, node=0):
    return Path(result["bundle"], "evidence", f"node{node}", "launcher.log").read_text()


def problems(results):
    return {name: result["problems"] for name, result in results.items() if result["verdict"] != "pass"}


def owned_by(engine, run):
    """The names of what this faultbox process has in the engine."""
    filters = {"label": f"faultbox.pid={run.pid}"}
    return {
        *(f"container {one['Names'][0][1:]}" for one in engine.containers(all=True, filters=filters)),
        *(f"network {one['Name']}" for one in engine.networks(filters=filters)),
        *(f"volume {one['Name']}" for one in engine.volumes(filters=filters)["Volumes"] or ()),
    }


def nodes_of(engine, run):
    return [one["Id"] for one in engine.containers(filters={"label": f"faultbox.pid={run.pid}", "name": "-node"})]


def wait_until_spinning(out, name, nodes=2):
    """Until jobs/spin.py has started on every node."""
    logs = [out / name / "evidence" / f"node{node}" / "launcher.log" for node in range(nodes)]
    eventually(lambda: all(log.exists() and "spinning" in log.read_text() for log in logs))


def build(engine, tag, lines):
    dockerfile = io.BytesIO("\n".join(lines).encode())
    events = list(engine.build(fileobj=dockerfile, tag=tag, forcerm=True, network_mode="none", decode=True))
    assert not [event for event in events if "error" in event]
    return tag
