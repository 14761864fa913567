import os
import signal
import subprocess
import sys

import pytest

from tests.conftest import COMMAND

pytestmark = pytest.mark.job


def test_input_output_and_the_exit_code_are_the_commands(faultbox):
    outcome = faultbox("simulate", "--", "sh", "-c", "cat; echo oops >&2; exit 7", input="text\n")
    assert (outcome.code, outcome.out, outcome.err.splitlines()[-1]) == (7, "text\n", "oops")


def test_a_signal_reaches_the_command():
    script = "trap 'exit 5' USR1; echo ready; while :; do sleep 0.1; done"
    with subprocess.Popen([*COMMAND, "simulate", "--", "sh", "-c", script], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        process.send_signal(signal.SIGUSR1)
        assert process.wait(30) == 5


def test_python_sees_the_gpus_asked_for_and_is_told_that_compile_is_eager(faultbox):
    program = """if True:
        import torch
        square = torch.compile(lambda values: values * values)
        total = square(torch.arange(4, device="cuda:2")).sum()
        print(torch.cuda.device_count(), torch.cuda.mem_get_info()[1] >> 20, total)
    """
    outcome = faultbox("simulate", "--gpus=3", "--memory-mib=100", "--", sys.executable, "-c", program)
    assert outcome.out == "3 100 tensor(14, device='cuda:2')\n", outcome.err
    assert "torch.compile ran eagerly" in outcome.err


def test_an_absent_command_or_compiler_is_named(faultbox, tmp_path):
    outcome = faultbox("simulate", "--", "no-such-command")
    assert (outcome.code, "cannot run 'no-such-command'" in outcome.err) == (2, True)
    outcome = faultbox("simulate", "--", "true", env=os.environ | {"CXX": "absent", "XDG_CACHE_HOME": str(tmp_path)})
    assert (outcome.code, "need a C++ compiler" in outcome.err) == (2, True)
