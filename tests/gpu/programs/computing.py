"""Programs that compute on `cuda`, and check the values against the CPU's."""

import contextlib
import copy
import ctypes
import threading
import time
from pathlib import Path

import torch
import torch.distributed as dist
from ranks import process_group
from torch import nn
from torch.utils.checkpoint import checkpoint


class Recurrent(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.layer = kind(8, 8, num_layers=2)

    def forward(self, values):
        return self.layer(values)[0]


MODELS = {
    "convolutions": lambda: nn.Sequential(nn.Conv1d(6, 4, 3), nn.BatchNorm1d(4), nn.GELU(), nn.MaxPool1d(2)),
    "transformer": lambda: nn.Sequential(nn.TransformerEncoderLayer(8, 2, 16, 0, batch_first=True), nn.RMSNorm(8)),
    "lstm": lambda: Recurrent(nn.LSTM),
    "gru": lambda: Recurrent(nn.GRU),
}


def losses(model, batches, **optimizer_options):
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01, **optimizer_options)
    history = []
    for batch in batches:
        optimizer.zero_grad()
        loss = (model(batch) - 1).abs().mean()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        history.append(loss.detach())
    return torch.stack(history).cpu()


def train(name):
    torch.manual_seed(0)
    model, batches = MODELS[name](), torch.randn(5, 4, 6, 8)
    expected = losses(copy.deepcopy(model), batches)
    for options in ({}, {"fused": True}):
        actual = losses(copy.deepcopy(model).cuda(), batches.cuda(), **options)
        torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-4)


def scale_gradients():
    model = nn.Linear(4, 4).cuda()
    optimizer, scaler = torch.optim.SGD(model.parameters(), lr=0.1), torch.GradScaler(init_scale=2.0**20)
    before, skipped = model.weight.clone(), 0
    while torch.equal(model.weight, before):
        optimizer.zero_grad()
        with torch.autocast("cuda"):
            output = model(torch.ones(1, 4, device="cuda"))
            assert (output.dtype, output.softmax(1).dtype) == (torch.float16, torch.float32)
        scaler.scale(output.float().sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        skipped += torch.equal(model.weight, before)
    assert (skipped, scaler.get_scale()) == (5, 2.0**15)  # The first power of two that a half can hold.
    torch.testing.assert_close(model.weight, before - 0.1)


def draw():
    torch.manual_seed(1)
    host_state = torch.get_rng_state()
    first, second = (torch.randn(1000, device="cuda") for _ in range(2))
    assert torch.equal(torch.get_rng_state(), host_state)
    assert not torch.equal(first, second)
    assert abs(first.std() - 1) < 0.1
    torch.manual_seed(1)
    assert torch.equal(torch.randn(1000, device="cuda"), first)
    torch.manual_seed(2)
    assert not torch.equal(torch.randn(1000, device="cuda"), first)


def recompute_dropout():
    values = torch.ones(1000, device="cuda", requires_grad=True)
    output = checkpoint(lambda values: nn.functional.dropout(values) * values, values, use_reentrant=False)
    output.sum().backward()
    assert 300 < output.count_nonzero() < 700
    assert torch.equal(values.grad, 2 * output)


def misplace(device):
    torch.ones(2, device="cuda:0") * torch.tensor(2.0) + torch.ones(2, device=device)


def fill_memory_with_activations():
    torch.ones(4096, 1, device="cuda") @ torch.ones(1, 8192, device="cuda")


def run_ahead():
    """Rank 1 joins the all-reduce only once rank 0 has launched all that depends on it."""
    with process_group() as (rank, _):
        dist.barrier()
        total = torch.full((4, 4), rank + 1.0, device="cuda")
        while rank == 1 and not Path("launched").exists():
            time.sleep(0.05)
        dist.all_reduce(total)
        result = (total @ total).relu_().sum()
        if rank == 0:
            assert not torch.cuda.current_stream().query()
            Path("launched").touch()
        assert result.item() == 16 * 4 * 9


def launch():
    values = torch.ones(8, device="cuda")
    runtime, stub = ctypes.CDLL(None), ctypes.c_void_p(values.data_ptr())
    getattr(runtime, "__cudaRegisterFunction")(None, stub, b"_Z9fused_addPf", b"_Z9fused_addPf", -1, *[None] * 5)
    runtime.cudaLaunchKernel(stub, *[ctypes.c_long(1)] * 4, None, ctypes.c_size_t(0), None)


RELEASES = threading.Semaphore(0)
AWAIT_RELEASE = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: RELEASES.acquire())


@contextlib.contextmanager
def stream_held():
    """Ops in the block are queued, and run once it has ended."""
    ctypes.CDLL(None).cudaLaunchHostFunc(None, AWAIT_RELEASE, None)
    yield
    RELEASES.release()


def fail_on_values(stream, then):
    """A histogram's range is infinite, which a rehearsal on zeros cannot show."""
    table, infinite = torch.ones(3, 2, device="cuda"), torch.tensor([torch.inf]).cuda()
    try:
        with stream_held() if stream == "held" else contextlib.nullcontext():
            rows = torch.histc(infinite)
        torch.cuda.synchronize()
        {"item": rows[0].item, "copy": rows.cpu, "op": rows.sum, "exit": lambda: None}[then]()
    except RuntimeError as error:
        print("caught:", error)
        assert table.sum().item() == 6
    else:
        assert then == "exit"


def under_a_sanitizer():
    """A little of everything. Optimisers are left out, since importing what they need takes seconds."""
    torch.autograd.set_multithreading_enabled(False)  # The thread sanitizer cannot follow torch's own threads.
    model, batch = MODELS["convolutions"](), torch.randn(4, 6, 8)
    on_gpu, batch_on_gpu = copy.deepcopy(model).cuda(), batch.cuda()
    model(batch).square().sum().backward()
    with stream_held():
        loss = on_gpu(batch_on_gpu).square().sum()
    loss.backward()  # The host queues more while the stream works.
    torch.testing.assert_close(on_gpu[0].weight.grad.cpu(), model[0].weight.grad, rtol=1e-3, atol=1e-3)
    draw()
    for then in ("item", "copy", "op"):
        fail_on_values("held", then)
    resized = torch.empty(0, device="cuda")
    torch.cuda._sleep(10**6)
    torch.add(torch.ones(4, device="cuda"), 1, out=resized)
    assert resized.half().softmax(0, dtype=torch.float).sum().item() == 1
    print("passed")
