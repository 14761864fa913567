"""Run `python -m MODULE` in a fork of a process that has loaded faultbox already, which is ten times as quick."""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.tiers import refuse_jobs

_PIPE_BYTES = 4096  # What any pipe holds.
_TRIED_A_JOB = 99

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["tests.preloaded"])


def run_module(module, *arguments, cwd, env=None, input=""):
    """For tests that start no job. What only a new interpreter can do is left to one."""
    arguments, env = list(map(str, arguments)), dict(os.environ if env is None else env)
    is_for_python = any(name.startswith("PYTHON") for name, _ in env.items() ^ os.environ.items())
    if is_for_python or len(input.encode()) > _PIPE_BYTES or arguments[:1] in (["watch"], ["simulate"]):
        command = [sys.executable, "-m", module, *arguments]
        return subprocess.run(command, cwd=cwd, env=env, input=input, capture_output=True, text=True, timeout=300)
    with tempfile.TemporaryDirectory() as folder:
        outputs = Path(folder, "out"), Path(folder, "err")
        process = _forks.Process(target=_become, args=(module, arguments, cwd, env, input, outputs))
        process.start()
        try:
            process.join(300)
        finally:
            process.kill()
        out, err = (file.read_text() for file in outputs)
    if process.exitcode == _TRIED_A_JOB:
        pytest.fail(err, pytrace=False)
    return subprocess.CompletedProcess(arguments, process.exitcode, out, err)


def _become(module, arguments, cwd, env, input, outputs):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    reading, writing = os.pipe()
    os.write(writing, input.encode())
    os.close(writing)
    for number, descriptor in enumerate([reading, *(os.open(file, os.O_WRONLY | os.O_CREAT) for file in outputs)]):
        os.dup2(descriptor, number)
    sys.stdin, sys.argv = os.fdopen(0), [module, *arguments]
    refuse_jobs(pytest.MonkeyPatch(), _give_up)
    runpy.run_module(module, run_name="__main__", alter_sys=True)


def _give_up(reason):
    """At once, since the command could catch an exception."""
    os.write(2, reason.encode())
    os._exit(_TRIED_A_JOB)
