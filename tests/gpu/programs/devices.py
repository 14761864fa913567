"""Programs for one process, most of which end in an error."""

import ctypes

import torch
from ranks import check, values


def list_devices():
    through_nvml = torch.cuda.device_count()
    assert not torch.cuda.is_initialized()
    assert torch._C._cuda_getDeviceCount() == through_nvml
    print([torch.cuda.get_device_properties(ordinal).pci_bus_id - 1 for ordinal in range(through_nvml)])


def select(ordinal):
    torch.cuda.set_device(int(ordinal))


def allocate(*sizes_mib):
    for size in sizes_mib:
        torch.empty(int(size) << 20, dtype=torch.uint8, device="cuda")
        torch.cuda.empty_cache()
        print("allocated", size)


def copy_between_streams_and_devices():
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    side = torch.cuda.Stream()
    source = values(0, 1000).pin_memory()
    assert source.is_pinned()
    start.record()
    with torch.cuda.stream(side):
        first = source.cuda(non_blocking=True)
    torch.cuda.current_stream().wait_stream(side)
    second = first.to("cuda:1")
    end.record()
    end.synchronize()
    check(second, source)
    ctypes.CDLL(None).cudaMemset(ctypes.c_void_p(first.data_ptr()), 0, ctypes.c_size_t(first.nbytes))
    check(first, torch.zeros(1000))
    assert start.elapsed_time(end) > 0


def call(library, function):
    getattr(ctypes.CDLL(library or None), function)(None, 0)


def list_uuids():
    """As NCCL asks for them from 2.30.7 on."""
    for ordinal in range(torch.cuda.device_count()):
        uuid = ctypes.create_string_buffer(16)
        assert ctypes.CDLL("libcuda.so.1").cuDeviceGetUuid(uuid, ordinal) == 0
        assert uuid.raw == bytes(torch.cuda.get_device_properties(ordinal).uuid.bytes)
        print(uuid.raw.hex())
