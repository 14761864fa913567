"""Programs that launch Triton kernels."""

import pytest
import torch
import triton
import triton.language as tl
from refusals import stays_broken
from triton.language.extra.libdevice import j0, rsqrt


@triton.autotune([triton.Config({"BLOCK": size}) for size in (16, 32)], key=["count"])
@triton.jit
def add_scaled(target, source, factor, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    scaled = tl.load(source + at, at < count) * factor.to(source.dtype.element_ty)
    tl.store(target + at, tl.load(target + at, at < count) + scaled, at < count)


@triton.jit
def normalise_product(target, left, right, SIZE: tl.constexpr):
    at = tl.arange(0, SIZE)[:, None] * SIZE + tl.arange(0, SIZE)[None, :]
    product = tl.dot(tl.load(left + at), tl.load(right + at))
    scale = rsqrt(tl.sum(product * product, 1))[:, None]
    tl.store(target + at, product * scale + tl.load(left + at).sum() * 0.5)


@triton.jit
def unrunnable(values, WHAT: tl.constexpr):
    value = tl.load(values)
    if WHAT == "float8":
        tl.store(values, value.to(tl.float8e4nv).to(tl.float32))
    elif WHAT == "j0":
        j0(value)
    elif WHAT == "inline_asm":
        tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [value], tl.float32, True, 1)
    elif WHAT == "far":
        tl.store(values + (1 << 44), value)


def compute(dtype):
    torch.manual_seed(0)
    left, right = torch.randn(2, 16, 16).to(getattr(torch, dtype)).cuda()
    expected = left + right * 1.5
    torch.cuda._sleep(10**7)
    total = left.clone()
    add_scaled[lambda meta: (triton.cdiv(meta["count"], meta["BLOCK"]),)](total, right, 1.5, 256)
    assert torch.equal(total, expected)

    normalise_product[(1,)](total, left, right, 16)
    expected = torch.nn.functional.normalize(left.float() @ right.float()) + left.sum() * 0.5
    torch.testing.assert_close(total, expected.to(total.dtype))
    with pytest.raises(ValueError, match="cpu tensor"):
        normalise_product[(1,)](total, left.cpu(), right, 16)


def launch(what):
    values = torch.ones(8, device="cuda")
    if what == "graph":
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            unrunnable[(1,)](values, what)
    unrunnable[(1,)](values, what)
    stays_broken("an illegal memory access was encountered")
