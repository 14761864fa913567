"""Choose the ops that get the CPU's kernel in place of the GPU's."""

from __future__ import annotations

import ctypes
import json
import os
import sys
import traceback
from typing import Any

from . import KERNEL_VARIABLE, LACKING_TYPES, TORCH_VARIABLE, stop

# These launch nothing. They allocate, make views, or copy through the CUDA runtime.
_LEFT_ALONE = {
    *("empty", "empty_strided", "_efficientzerotensor", "resize_", "set_", "is_set_to", "record_stream"),
    *("view", "as_strided", "unfold", "_reshape_alias", "view_as_real", "view_as_complex", "_nested_view_from_buffer"),
    *("_fused_sdp_choice", "_use_cudnn_ctc_loss"),
}
# These have no CUDA kernel of their own. Some reach one without the dispatcher, and attention stands in for the GPU's.
_ALSO = {
    *("aten::copy_", "aten::convolution", "aten::_convolution"),
    *("aten::ldexp.Tensor", "aten::ldexp.out", "aten::ldexp_"),
    *(f"aten::_scaled_dot_product_flash_attention_for_cpu{part}" for part in ("", "_backward")),
}


def _runs_compiled_code() -> bool:
    """Whether a GPU would have compiled what this thread is running. Flex attention's backward pass has no wrapper."""
    return any(
        frame.f_code.co_name == "compile_wrapper"
        or frame.f_globals.get("__name__") == "torch._higher_order_ops.flex_attention"
        for frame, _ in traceback.walk_stack(sys._getframe())
    )


_RUNS_COMPILED_CODE = ctypes.CFUNCTYPE(ctypes.c_bool)(_runs_compiled_code)


def replace(torch: Any) -> None:
    if torch.__version__ != os.environ[TORCH_VARIABLE]:
        stop(f"these were built for torch {os.environ[TORCH_VARIABLE]}, not {torch.__version__}; give --python")
    from . import gpu_only_ops

    library, has_kernel = ctypes.CDLL(os.environ[KERNEL_VARIABLE]), torch._C._dispatch_has_kernel_for_dispatch_key
    for name in torch._C._dispatch_get_all_op_names():
        namespace, _, op = name.partition(".")[0].partition("::")
        if namespace != "aten" or op in _LEFT_ALONE:
            continue
        runs_on_cpu = has_kernel(name, "CPU") or has_kernel(name, "CompositeExplicitAutograd")
        if name in _ALSO or (runs_on_cpu and has_kernel(name, "CUDA")):
            library.simgpu_compute(name.encode())
    library.simgpu_recognise_compiled_code(_RUNS_COMPILED_CODE)
    _refuse_lacking_types(library)
    gpu_only_ops.register()
    _keep_off_gpu_libraries(torch)


def _refuse_lacking_types(library: Any) -> None:
    with open(os.path.join(os.path.dirname(os.environ[KERNEL_VARIABLE]), LACKING_TYPES), encoding="utf-8") as file:
        for op, types in json.load(file).items():
            for name in types:
                library.simgpu_refuse_type(op.encode(), name.encode())


def _keep_off_gpu_libraries(torch: Any) -> None:
    """torch chooses cuDNN, and TorchScript fuses kernels, before any op is dispatched. So both stay off."""
    switch = torch._C._set_cudnn_enabled
    switch(False)
    torch._C._set_cudnn_enabled = vars(type(torch.backends.cudnn))["enabled"].setter = lambda enabled: switch(False)
    torch._C._jit_override_can_fuse_on_gpu(False)
