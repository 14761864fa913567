"""Write, as JSON, the types that each op would take here and lacks on CUDA, according to torch's own OpInfo.

This is a script for the job's Python, under the stand-in, since OpInfo asks the GPU what it is capable of.
"""

import collections
import contextlib
import itertools
import json
import sys
import types
import unittest
import warnings
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

NARROW = {torch.float16, torch.bfloat16}  # Where the CPU lacks these, the simulation computes in float32.


class KernelsCalled(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.names: set[str] = set()

    def __torch_dispatch__(self, op: Any, classes: Any, arguments: Any = (), keywords: Any = None) -> Any:
        if not op.is_view:
            self.names.add(op._schema.name)
        return op(*arguments, **(keywords or {}))


def kernel_of(info: Any, dtype: Any) -> str | None:
    """The op of that name, or else the only one that it calls, as `conv2d` calls `convolution`."""
    called = KernelsCalled()
    for sample in itertools.islice(info.sample_inputs("cpu", dtype), 4):
        with contextlib.suppress(RuntimeError), called:
            info(sample.input, *sample.args, **sample.kwargs)
    own = f"aten::{info.aten_name}"
    return own if own in called.names else called.names.pop() if len(called.names) == 1 else None


def is_checked_on_cuda(info: Any) -> bool:
    """torch's own tests hold the list to what a GPU does, unless they are skipped."""
    skips = (one for one in info.decorators if getattr(one, "test_name", None) == "test_dtypes")
    return not any(one.active_if and one.device_type in (None, "cuda") for one in skips)


def lacking_types(infos: list[Any]) -> dict[str, list[str]]:
    supported: dict[str, set[Any]] = collections.defaultdict(set)  # By any variant of an op.
    for info in infos:
        supported[f"aten::{info.aten_name}"] |= set(info.supported_dtypes("cuda"))
    lacking: dict[str, set[Any]] = collections.defaultdict(set)
    for info in filter(is_checked_on_cuda, infos):
        on_cpu = set(info.supported_dtypes("cpu"))
        missing = (on_cpu | NARROW if torch.float32 in on_cpu else on_cpu) - set(info.supported_dtypes("cuda"))
        if missing and (kernel := kernel_of(info, torch.float32 if torch.float32 in on_cpu else next(iter(missing)))):
            lacking[kernel] |= missing - supported[kernel] - supported[f"aten::{info.aten_name}"]
    return {kernel: sorted(map(name_in_errors, dtypes)) for kernel, dtypes in sorted(lacking.items()) if dtypes}


def name_in_errors(dtype: Any) -> str:
    return str(torch.empty(0, dtype=dtype).type()).removeprefix("torch.").removesuffix("Tensor")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    # torch's tests need this package, but only as their base class. Few jobs have it.
    sys.modules["expecttest"] = expecttest = types.ModuleType("expecttest")
    vars(expecttest)["TestCase"] = unittest.TestCase
    from torch.testing._internal.common_methods_invocations import op_db

    with open(sys.argv[1], "w", encoding="utf-8") as file:  # noqa: PTH123
        json.dump(lacking_types(op_db), file)
