"""The default image, the user's own, and `faultbox build`."""

import os
import sys

import pytest

from faultbox.runtimes.docker.image import default_name
from tests.runtimes.docker.helpers import build, log_of, scenario

pytestmark = [pytest.mark.docker, pytest.mark.usefixtures("engine")]

ABSENT = "faultbox-test:absent"
OWN_PACKAGES = "$(python3 -c 'import site; print(site.getsitepackages()[0])')"
FIND_TORCH = "python3 -c 'import importlib.util as u; print(u.find_spec(\"torch\").origin)'"
OTHER_PYTHON = (
    "RUN mkdir /old && echo 'import platform; platform.python_version = lambda: \"3.8.0\"' > /old/sitecustomize.py",
    "ENV PYTHONPATH=/old",
)


def run(faultbox, path, *options, **variables):
    options = ["--runtime=docker", "--format=json", f"--out={path.parents[1] / 'out'}", *options]
    return faultbox("run", path, *options, env={**os.environ, **variables})


def test_an_image_keeps_its_packages_and_variables_and_borrows_torch(faultbox, tmp_path, image):
    name = image(
        f"RUN mkdir -p {OWN_PACKAGES} /extra && touch {OWN_PACKAGES}/installed.py /extra/on_the_path.py",
        "ENV PYTHONPATH=/extra OMPI_TEAM=vision",
        "USER nobody",
        'ENTRYPOINT ["false"]',
    )
    command = f"python -c 'import installed, on_the_path' && echo $OMPI_TEAM && {FIND_TORCH}"
    outcome = run(faultbox, scenario(tmp_path / "s/own.yaml", image=name, command=command), FAULTBOX_IMAGE=ABSENT)
    assert outcome.code == 0, outcome
    team, torch = log_of(outcome.results["own"]).split()
    assert team == "vision"
    assert torch.startswith(sys.prefix)


def test_an_image_with_torch_borrows_nothing(faultbox, tmp_path, image):
    torch = f"{OWN_PACKAGES}/torch"
    name = image(
        f"RUN mkdir -p {torch} && touch {torch}/__init__.py",
        f"RUN echo '__version__, cuda = \"2.99\", None' > {torch}/version.py",
    )
    path = scenario(tmp_path / "s/own.yaml", command=f"{FIND_TORCH}; test ! -e {sys.prefix}/lib")
    own = run(faultbox, path, FAULTBOX_IMAGE=name).results["own"]
    assert (own["verdict"], own["versions"]["torch"]) == ("pass", "2.99")
    chosen = run(faultbox, path, "--python", sys.executable, FAULTBOX_IMAGE=name).results["own"]
    assert log_of(chosen).startswith(sys.prefix)


@pytest.mark.parametrize(
    ("lines", "reason"),
    [(None, "pull or build it first"), (OTHER_PYTHON, "has Python 3.8"), (["ENV PATH=/none"], "cannot run python3")],
    ids=["absent", "other-python", "no-python"],
)
def test_an_image_that_cannot_run_is_a_skip(faultbox, tmp_path, image, lines, reason):
    outcome = run(faultbox, scenario(tmp_path / "s/own.yaml", image=image(*lines) if lines else ABSENT))
    result = outcome.results["own"]
    assert (outcome.code, result["verdict"]) == (3, "skip")
    assert reason in result["problems"][0]


def test_without_the_default_image_docker_refuses_and_auto_moves_on(faultbox, tmp_path):
    path = scenario(tmp_path / "s/job.yaml")
    refused = run(faultbox, path, FAULTBOX_IMAGE=ABSENT)
    assert refused.code == 2
    assert "`faultbox build`" in refused.err
    for name, is_docker in ((ABSENT, False), (default_name(), True)):
        planned = faultbox("run", path, "--dry-run", "--format=json", env={**os.environ, "FAULTBOX_IMAGE": name})
        assert (planned.results["job"]["runtime"] == "docker") is is_docker


def test_build_shows_its_steps_and_makes_an_image_that_runs(faultbox, tmp_path, tag):
    built = faultbox("build", "--base-image", default_name(), "--tag", tag)
    assert built.code == 0, built
    assert "Step 2/" in built.out
    assert run(faultbox, scenario(tmp_path / "s/job.yaml", command="true"), FAULTBOX_IMAGE=tag).code == 0


def test_build_says_why_it_failed(faultbox, image):
    base = image("ENV PATH=/none")
    failed = faultbox("build", "--tag", ABSENT, env={**os.environ, "FAULTBOX_BASE_IMAGE": base})
    assert failed.code == 3
    assert "python3: not found" in failed.out
    assert f"could not build {ABSENT} on {base}" in failed.err


def test_a_base_without_a_compiler_gets_one_or_the_build_fails(faultbox, engine, tag):
    def has_compiler(name):
        container = engine.create_container(
            name, ["sh", "-c", "echo 'int main() {}' | cc -x c -"], network_disabled=True
        )
        try:
            engine.start(container)
            return engine.wait(container)["StatusCode"] == 0
        finally:
            engine.remove_container(container, force=True)

    base = os.environ.get("FAULTBOX_BASE_IMAGE") or pytest.skip("source .ci/services.sh")
    assert not has_compiler(base)
    assert faultbox("build", "--tag", tag).code == 0
    assert has_compiler(tag)

    cut_off = build(engine, f"{tag}-base", [f"FROM {base}", "RUN rm /etc/apt/sources.list"])
    try:
        failed = faultbox("build", "--base-image", cut_off, "--tag", ABSENT)
        assert (failed.code, "Unable to locate package" in failed.out, "--no-compiler" in failed.err) == (3, True, True)
        assert faultbox("build", "--base-image", cut_off, "--tag", tag, "--no-compiler").code == 0
        assert not has_compiler(tag)
    finally:
        engine.remove_image(cut_off, force=True)
