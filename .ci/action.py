"""Check the manual's workflow with actionlint, and run the shell steps of its action as a runner would.

Run it with the checkout's own Python. The steps that are GitHub's own actions are not run.
"""

import os
import re
import shutil
import site
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import yaml

CHECKOUT = Path(__file__).resolve().parent.parent
ACTION = yaml.safe_load((CHECKOUT / "action.yml").read_text())
SECRET = "hf_" + "qZ3kP9vLm2Xw7RtY5bNc8DfG1hJ4sA6eUo"
FAILING = f"""\
job: {{ranks_per_node: 2, backend: gloo}}
faults: [{{type: raise-exception, rank: 1, step: 2, message: "HF_TOKEN={SECRET} was refused"}}]
expect: []
"""


def workflow_of_the_manual():
    page = (CHECKOUT / "docs/python.md").read_text()
    return re.sub(r"\S+/faultbox@\S+", "./", re.search(r"```yaml\n(name: faults\n.*?)```", page, re.DOTALL)[1])


def lint(workflow, folder):
    (folder / ".git").mkdir()
    (folder / ".github/workflows").mkdir(parents=True)
    (folder / ".github/workflows/faults.yml").write_text(workflow)
    shutil.copy(CHECKOUT / "action.yml", folder)
    subprocess.run(["actionlint"], cwd=folder, check=True)
    for step in filter(lambda step: "run" in step, ACTION["runs"]["steps"]):
        subprocess.run(["shellcheck", "--shell=bash", "-"], input=step["run"], text=True, check=True)


def users_python(folder):
    """An environment that has torch, and not yet faultbox."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (packages,) = folder.glob("lib/*/site-packages")
    for entry in Path(site.getsitepackages()[0]).iterdir():
        if "faultbox" not in entry.name and entry.name != "__pycache__":
            (packages / entry.name).symlink_to(entry)
    return folder / "bin"


def run_action(inputs, workspace, programs):
    """Whether the job passed, and the files that it uploads."""
    known = {f"inputs.{name}": inputs.get(name, spec["default"]) for name, spec in ACTION["inputs"].items()}
    outputs, passed = workspace / "outputs", True
    runner = {"GITHUB_ACTION_PATH": CHECKOUT, "GITHUB_OUTPUT": outputs, "RUNNER_TEMP": workspace}
    runner |= {"RUNNER_ENVIRONMENT": "self-hosted", "PATH": f"{programs}:{os.environ['PATH']}"}
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("DOCKER_", "FAULTBOX_"))}

    def filled(text):
        return re.sub(r"\$\{\{ (\S+) }}", lambda expression: known[expression[1]], text)

    for step in ACTION["runs"]["steps"]:
        if "run" in step and passed != step.get("if", "").startswith("failure()"):
            outputs.write_text("")
            own = {name: filled(value) for name, value in step.get("env", {}).items()}
            command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
            code = subprocess.run(command, cwd=workspace, env=inherited | runner | own).returncode
            assert code == 0 or step.get("id") == "run", f"this step failed: {step['name']}"
            passed = passed and code == 0
            lines = (line.partition("=") for line in outputs.read_text().splitlines())
            known |= {f"steps.{step.get('id')}.outputs.{name}": value for name, _, value in lines}
        elif "uses" in step:
            given = {name: filled(value) for name, value in step["with"].items()}
            assert "cache" not in step["uses"] or Path(given["path"], "nccl").is_dir() or "restore" in step["uses"]
    return passed, {file.name: file for file in Path(given["path"]).iterdir()}  # The last step uploads.


def main(scratch):
    workflow = workflow_of_the_manual()
    workspace = scratch / "repository"
    shutil.copytree(CHECKOUT / "scenarios/nccl", workspace / "scenarios/nccl")  # The tests have run the other folders.
    for scenario in CHECKOUT.glob("scenarios/*.yaml"):
        shutil.copy(scenario, workspace / "scenarios")
    lint(workflow, workspace)
    programs = users_python(scratch / "python")
    (job,) = yaml.safe_load(workflow)["jobs"].values()
    inputs = next(step.get("with", {}) for step in job["steps"] if step.get("uses") == "./")

    passed, uploaded = run_action(inputs, workspace, programs)
    assert passed and uploaded.keys() == {"junit.xml", "report.html"}
    cases = list(ElementTree.parse(uploaded["junit.xml"]).iter("testcase"))
    assert len(cases) >= len(list((workspace / "scenarios").rglob("*.yaml")))

    (workspace / "a failure.yaml").write_text(FAILING)
    passed, uploaded = run_action({"scenarios": "'a failure.yaml' --jobs 1"}, workspace, programs)
    assert not passed and uploaded.keys() == {"junit.xml", "report.html", "bundles.tar.gz"}
    with tarfile.open(uploaded.pop("bundles.tar.gz")) as archive:
        packed = b"".join(archive.extractfile(entry).read() for entry in archive if entry.isfile())
    for content in (packed, *(file.read_bytes() for file in uploaded.values())):
        assert b"was refused" in content and SECRET.encode() not in content


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
