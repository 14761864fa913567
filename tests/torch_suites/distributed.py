"""torch's own `distributed_test.py`, on NCCL. Exits 1 if a test that applies fails, but for those named here.

Run it under `faultbox simulate --gpus 2`. Its ranks are forked where torch spawns them, which saves importing torch.
"""

import multiprocessing
import os
import sys
import unittest
import warnings
from unittest import mock

os.environ.update(BACKEND="nccl", WORLD_SIZE="2", PYTORCH_NVML_BASED_CUDA_CHECK="1", OMP_NUM_THREADS="1")

from forking import run_cases

# Importing them asks what kind of GPU it is. That would start CUDA, which cannot then be used in a fork.
with (
    mock.patch("torch.cuda.get_device_capability", return_value=(9, 0)),
    mock.patch("torch.utils._triton.has_triton", return_value=False),
):
    import torch.testing._internal.common_device_type  # noqa: F401 (each test's set-up would import it)
    from torch.testing._internal.distributed.distributed_test import DistributedTest, TestDistBackend

KNOWN_FAILURES = {"test_ddp_uneven_inputs"}  # It computes for longer than the two minutes that a test gets.


class OnNccl(TestDistBackend, DistributedTest._DistTestBase):
    def setUp(self):
        super().setUp()
        self._start_processes(multiprocessing.get_context("fork").Process)


def run_test(name):
    warnings.simplefilter("ignore")
    result = unittest.TestResult()
    unittest.TestSuite([OnNccl(name)]).run(result)
    for _, complaint in (*result.errors, *result.failures):
        errors = [line for line in complaint.splitlines() if "Error" in line and not line.startswith(" ")]
        return "failed", errors[-1]
    return ("skipped", result.skipped[0][1]) if result.skipped else ("passed", "")


if __name__ == "__main__":
    tests = {name: name for name in unittest.defaultTestLoader.getTestCaseNames(OnNccl)}
    outcomes = {name: outcome for name, outcome in run_cases(tests, run_test).items() if outcome != "skipped"}
    failed = {name for name, outcome in outcomes.items() if outcome != "passed"}
    print(f"{len(outcomes) - len(failed)} of {len(outcomes)} passed")
    sys.exit(not outcomes or not failed <= KNOWN_FAILURES)
