"""Programs that capture CUDA graphs, and compare each replay with the same code run eagerly."""

import contextlib
import copy
import random
import threading

import pytest
import torch
import torch.distributed as dist
from ranks import check, process_group, values
from torch import nn


def captured(work, **options):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, **options):
        return graph, work()


def train():
    """Forward, backward and the optimizer, with dropout. A replay draws the numbers that the eager step does."""
    model = nn.Sequential(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), nn.BatchNorm1d(6)).cuda()
    batches, batch = torch.randn(5, 4, 6, 8, device="cuda"), torch.zeros(4, 6, 8, device="cuda")

    def losses(own, in_a_graph):
        optimizer = torch.optim.AdamW(own.parameters(), lr=0.01, capturable=True)

        def step():
            optimizer.zero_grad()
            loss = (own(batch) - 1).abs().mean()
            loss.backward()
            optimizer.step()
            return loss.detach()

        torch.manual_seed(0)
        batch.copy_(batches[0])
        step()
        graph, loss = captured(step) if in_a_graph else (None, None)
        for each in batches:
            batch.copy_(each)
            yield (graph.replay() or loss if graph else step()).item()

    eager = list(losses(copy.deepcopy(model), in_a_graph=False))
    assert len(set(eager)) == 5
    assert list(losses(model, in_a_graph=True)) == eager


def compute_only_on_replay():
    count, divisor = torch.zeros(3, dtype=torch.long, device="cuda"), torch.tensor([1, 2, 3]).cuda()
    sent, received = torch.zeros(3, dtype=torch.long).pin_memory(), torch.zeros(6, dtype=torch.long).pin_memory()

    def work():
        count.add_(sent.cuda(non_blocking=True))
        count[count < 0] = 0
        received.copy_((count // divisor).repeat_interleave(divisor, output_size=6), non_blocking=True)

    graph, _ = captured(work)
    check(count, torch.zeros(3, dtype=torch.long))
    for number, expected in ((6, [6, 3, 3, 2, 2, 2]), (6, [12, 6, 6, 4, 4, 4]), (-20, [0] * 6)):
        sent.fill_(number)
        graph.replay()
        torch.cuda.synchronize()
        assert received.tolist() == expected


def fork_and_join():
    """Random work on four streams, of which nothing but events orders the steps."""
    streams = [torch.cuda.Stream() for _ in range(4)]

    def work(rows, seed):
        dice, origin, last_use = random.Random(seed), torch.cuda.current_stream(), {}
        for stream in streams:
            stream.wait_stream(origin)
        for _ in range(40):
            stream, (to, other) = dice.choice(streams), dice.sample(range(len(rows)), 2)
            with torch.cuda.stream(stream):
                for row in {to, other} & set(last_use):
                    stream.wait_event(last_use[row])
                torch.cuda._sleep(dice.choice([0, 10**5]))
                rows[to].mul_(3).add_(rows[other]).remainder_(1009)
                last_use[to] = last_use[other] = stream.record_event()
        for stream in streams:
            origin.wait_stream(stream)

    for seed in range(10):
        eager, replayed = (values(seed, 6, 2, dtype=torch.long).cuda() for _ in range(2))
        graph, _ = captured(lambda: work(replayed, seed))  # noqa: B023
        for _ in range(3):
            graph.replay()
            work(eager, seed)
        check(replayed, eager.cpu())


def compiled_constants():
    """Compiled code may make tensors from numbers, and flex attention does so in both passes."""
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    query = torch.randn(1, 1, 8, 16, device="cuda", requires_grad=True)
    mask = create_block_mask(lambda batch, head, row, column: row >= column, None, None, 8, 8, device="cuda")

    @torch.compile
    def loss():
        return flex_attention(query, query, query, block_mask=mask).sum() * torch.tensor(2.0, device="cuda")

    graph, (gradient,) = captured(lambda: torch.autograd.grad(loss(), query))
    query.detach().normal_()
    graph.replay()
    check(gradient, torch.autograd.grad(loss(), query)[0].cpu())


def communicate():
    with process_group() as (rank, size):
        term, total = torch.zeros(5000, device="cuda"), sum(range(size))
        pieces = [torch.zeros(2, device="cuda") for _ in range(300)]

        def work():
            summed, received = term * 2, torch.empty_like(term)
            gathered = term.new_empty(size, 5000)
            dist.all_reduce(summed)
            dist.all_gather(list(gathered), term)
            if size == 1:
                return summed, gathered, term
            ring = [
                dist.P2POp(dist.isend, term, (rank + 1) % size),
                dist.P2POp(dist.irecv, received, (rank - 1) % size),
            ]
            for request in dist.batch_isend_irecv(ring):
                request.wait()
            with dist._coalescing_manager():  # So many that NCCL's plan does not fit in a launch's arguments.
                for piece in pieces:
                    dist.all_reduce(piece)
            return summed, gathered, received

        work()
        graph, (summed, gathered, received) = captured(work)
        for step in range(3):
            term.fill_(rank + step)
            pieces[-1].fill_(step)
            graph.replay()
            dist.all_reduce(between := term.clone())
            check(summed, torch.full((5000,), 2.0 * (total + size * step)))
            check(between, summed.cpu() / 2)
            check(gathered[:, -1], torch.arange(size) + float(step))
            check(received[-1], torch.tensor(float((rank - 1) % size + step)))
            check(pieces[-1], torch.full((2,), float(size * step)))
        del graph  # NCCL waits for its graphs to end before it does.


def cross_two_groups():
    """The ranks call two groups in opposite orders, so the graph's branches must run side by side."""
    with process_group() as (rank, _):
        calls = [(torch.ones(4, device="cuda"), dist.new_group()) for _ in range(2)]
        for tensor, group in calls:
            dist.all_reduce(tensor, group=group)

        def work():
            order = reversed(calls) if rank else calls
            for request in [dist.all_reduce(tensor, group=group, async_op=True) for tensor, group in order]:
                request.wait()

        graph, _ = captured(work)
        graph.replay()
        graph.replay()
        for tensor, _ in calls:
            check(tensor, torch.full((4,), 8.0))
        del graph


def leave_a_stream_unjoined(tensor):
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        tensor.add_(1)


NOT_PERMITTED = "operation not permitted when stream is capturing"
REFUSED = {
    "item": (lambda tensor: tensor.sum().item(), NOT_PERMITTED),
    "mask": (lambda tensor: tensor[tensor > 0], NOT_PERMITTED),
    "host-index": (lambda tensor: tensor[torch.tensor([0, 1])], f"{NOT_PERMITTED}|Cannot copy"),
    "to-host": (lambda tensor: tensor.cpu(), f"{NOT_PERMITTED}|Cannot copy"),
    "from-host": (lambda tensor: torch.tensor(1.0, device="cuda"), f"{NOT_PERMITTED}|Cannot copy"),
    "synchronize": (lambda tensor: torch.cuda.synchronize(), NOT_PERMITTED),
    "event": (lambda tensor: torch.cuda.current_stream().record_event().query(), "recorded in a capturing stream"),
    "outside": (lambda tensor: torch.cuda.current_stream().wait_stream(torch.cuda.Stream()), "uncaptured work"),
    "default": (lambda tensor: torch.cuda.default_stream().wait_stream(torch.cuda.current_stream()), "legacy stream"),
    "unjoined": (leave_a_stream_unjoined, "unjoined work"),
}


def misuse(name):
    work, message = REFUSED[name]
    tensor = torch.ones(4, device="cuda")
    with pytest.raises(RuntimeError) as raised:
        captured(lambda: work(tensor))
    assert pytest.ExceptionInfo.from_exception(raised.value.__context__ or raised.value).match(message)
    check(tensor + 1, torch.full((4,), 2.0))


def use_another_thread(mode):
    """Another thread may launch kernels during any capture, and read their results unless the capture is global."""
    tensor, seen = torch.ones(1, device="cuda"), []

    def meddle():
        seen.append(tensor + 1)
        with contextlib.suppress(RuntimeError):
            seen.append(seen[0].item())

    def work():
        thread = threading.Thread(target=meddle)
        thread.start()
        thread.join()
        return tensor * 3

    with pytest.raises(RuntimeError, match="previous error") if mode == "global" else contextlib.nullcontext():
        captured(work, capture_error_mode=mode)
    assert seen[0].item() == 2
    assert seen[1:] == ([] if mode == "global" else [2])


def expand_segments():
    """The GPU has 128 MiB. Only a segment that is mapped anew has room for the large tensor where the holes were."""
    mib = 1 << 20
    tensors = [torch.full((20 * mib,), number, dtype=torch.uint8, device="cuda") for number in range(6)]
    assert all(segment["is_expandable"] for segment in torch.cuda.memory_snapshot())
    assert torch.cuda.mem_get_info()[0] == 8 * mib
    del tensors[::2]
    large = torch.full((60 * mib,), 9, dtype=torch.uint8, device="cuda")
    assert [tensor[-1].item() for tensor in (*tensors, large)] == [1, 3, 5, 9]
    with pytest.raises(torch.OutOfMemoryError, match="CUDA out of memory"):
        torch.empty(20 * mib, dtype=torch.uint8, device="cuda")
    del tensors, large
    torch.cuda.empty_cache()
    assert torch.cuda.mem_get_info()[0] == 128 * mib
