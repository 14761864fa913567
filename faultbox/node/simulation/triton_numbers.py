"""Keep Triton's interpreter from computing wrong numbers.

NumPy has no bfloat16 and no float8, so the interpreter holds their bits as integers, and adds them as integers too.
Here bfloat16 is computed in float32 and rounded. Float8 may only be moved, and anything else with it raises.
"""

from __future__ import annotations

import inspect
from typing import Any, Callable

import numpy

_MOVES = {
    *("load", "masked_load", "store", "masked_store", "addptr", "bitcast", "select", "gather", "splat", "unsplat"),
    *("reshape", "trans", "expand_dims", "broadcast", "cat", "join", "split", "make_tensor_descriptor"),
    *(f"descriptor_{access}" for access in ("load", "store", "gather", "scatter")),
}
_CASTS = {"si_to_fp", "ui_to_fp", "fp_to_si", "fp_to_ui", "fp_ext", "fp_trunc", "fp_to_fp"}
_NEED_THE_BITS = {"atomic_cas", "atomic_rmw", "dot_scaled"}
_LIBDEVICE: dict[str, Callable[[Any], Any]] = {
    **{name: getattr(numpy, name) for name in ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt")},
    **{name: getattr(numpy, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "floor", "ceil", "rint")},
    "rsqrt": lambda values: 1 / numpy.sqrt(values),
}


def _rounded_to_bfloat16(values: Any) -> Any:
    """The bits. A tie goes to the even neighbour."""
    wide = numpy.asarray(values, numpy.float32)
    bits = wide.view(numpy.uint32)
    return numpy.where(numpy.isnan(wide), 0x7FFF, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(numpy.uint16)


class _Bfloat16:
    def __init__(self, interpreter: Any) -> None:
        self._handle, self._tl = interpreter.TensorHandle, interpreter.tl

    def is_in(self, value: Any) -> bool:
        if not isinstance(value, self._handle):
            return False
        if value.dtype.scalar.is_fp8():
            raise NotImplementedError("it cannot compute with float8")
        return bool(value.dtype.scalar.is_bf16())

    def widened(self, value: Any) -> Any:
        if not self.is_in(value):
            return value
        return self._handle((value.data.astype(numpy.uint32) << 16).view(numpy.float32), self._tl.float32)

    def of(self, values: Any) -> Any:
        return self._handle(_rounded_to_bfloat16(values), self._tl.bfloat16)

    def arithmetic(self, name: str, create: Callable[..., Any]) -> Callable[..., Any]:
        def computed(*arguments: Any) -> Any:
            narrow = [self.is_in(argument) for argument in arguments]
            if not any(narrow):
                return create(*arguments)
            if name in _NEED_THE_BITS:
                raise NotImplementedError(f"it has no {name} for bfloat16")
            result = create(*map(self.widened, arguments))
            is_narrow = narrow[2] if name == "dot" else result is not None and result.data.dtype == numpy.float32
            return self.of(result.data) if is_narrow else result

        return computed

    def cast(self, builder: Any) -> Callable[..., Any]:
        def converted(value: Any, to: Any, rounding: Any = None) -> Any:
            if to.scalar.is_fp8() or getattr(rounding, "name", "RTNE") != "RTNE":
                raise NotImplementedError("it cannot round to float8, or towards zero")
            value = self.widened(value)
            return self.of(value.data) if to.scalar.is_bf16() else builder.cast_impl(value, to)

        return converted

    def reduction(self, apply: Callable[..., Any]) -> Callable[..., Any]:
        def reduced(operation: Any, tensors: Any) -> Any:
            if not isinstance(tensors, tuple):
                return reduced(operation, (tensors,))[0]
            narrow = [self.is_in(one.handle) for one in tensors]
            wide = (
                self._retyped(one, self.widened(one.handle)) if is_narrow else one
                for one, is_narrow in zip(tensors, narrow)
            )
            results = zip(apply(operation, tuple(wide)), narrow)
            return tuple(
                self._retyped(one, self.of(one.handle.data)) if is_narrow else one for one, is_narrow in results
            )

        return reduced

    def _retyped(self, tensor: Any, handle: Any) -> Any:
        is_block = tensor.type.is_block()
        return self._tl.tensor(
            handle, self._tl.block_type(handle.dtype, tensor.type.shape) if is_block else handle.dtype
        )


def fill(libdevice: Any) -> None:
    """Its functions are empty, for the compiler to replace. In the interpreter they would return None."""

    def function(name: str) -> Callable[..., Any]:
        def computed(tensor: Any, *others: Any, **keywords: Any) -> Any:
            if name not in _LIBDEVICE or not (tensor.dtype.is_fp32() or tensor.dtype.is_fp64()):
                raise NotImplementedError(f"it lacks libdevice's {name} for these arguments")
            handle = type(tensor.handle)(_LIBDEVICE[name](tensor.handle.data), tensor.handle.dtype)
            return type(tensor)(handle, tensor.type)

        return computed

    for name, _ in inspect.getmembers(libdevice, inspect.isfunction):
        setattr(libdevice, name, function(name))


def correct(interpreter: Any) -> None:
    builder, bfloat16 = interpreter.interpreter_builder, _Bfloat16(interpreter)
    for attribute in dir(builder):
        verb, _, name = attribute.partition("_")
        if verb == "create" and name in _CASTS:
            setattr(builder, attribute, bfloat16.cast(builder))
        elif verb == "create" and name not in _MOVES:
            setattr(builder, attribute, bfloat16.arithmetic(name, getattr(builder, attribute)))
    builder.get_bf16 = lambda value: bfloat16.of([value])
    reductions = next(iter(interpreter.ReduceOps.__bases__))
    reductions.apply = bfloat16.reduction(reductions.apply)

    # A float argument is a float32 on a GPU, and has a tensor's methods.
    convert, tl = interpreter._implicit_cvt, interpreter.tl
    interpreter._implicit_cvt = lambda value: (
        tl.tensor(builder.get_fp32(value), tl.float32) if isinstance(value, float) else convert(value)
    )
