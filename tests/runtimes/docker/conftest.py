import contextlib
import json
import os
import secrets
import subprocess

import pytest

from faultbox.plumbing.errors import InputError
from faultbox.runtimes.docker.engine import connect
from faultbox.runtimes.docker.image import default_name
from tests.conftest import COMMAND
from tests.runtimes.docker.helpers import build


@pytest.fixture(scope="session")
def engine(jobs):
    missing = pytest.fail if os.environ.get("CI") else pytest.skip
    try:
        engine = connect()
    except InputError as error:
        missing(str(error))
    with contextlib.closing(engine):
        if not engine.images(default_name()):
            missing(f"Docker has no image {default_name()}; run `faultbox build`, or source .ci/services.sh")
        yield engine


@pytest.fixture
def tag(engine):
    """A name for an image of this test's own."""
    name = f"faultbox-test:{secrets.token_hex(4)}"
    yield name
    if engine.images(name):
        engine.remove_image(name, force=True)


@pytest.fixture
def image(engine, tag):
    """Build the default image with these lines added."""
    return lambda *lines: build(engine, tag, [f"FROM {default_name()}", *lines])


@pytest.fixture
def start(tmp_path):
    """Begin `faultbox run` in Docker. `finish()` on what it returns gives the results by name."""
    runs = []

    def start(*arguments, **options):
        command = [*COMMAND, "run", *map(str, arguments), "--runtime=docker", "--format=json"]
        run = subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True, **options)
        run.finish = lambda: {one["name"]: one for one in json.loads(run.communicate(timeout=600)[0])["scenarios"]}
        runs.append(run)
        return run

    yield start
    for run in runs:
        with run:
            run.terminate()
