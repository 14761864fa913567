// Device memory is host memory with a quota. Its pages cost nothing until they are written.

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "device.h"
#include "lock.h"
#include "node.h"
#include "stop.h"

typedef struct Allocation {
    struct Allocation *next;
    void *start;
    size_t bytes;
    enum cudaMemoryType type;
    int device;
} Allocation;

// A list will do: torch's caching allocators ask for a few large blocks.
static Allocation *allocations;
static size_t used_bytes[MAX_GPUS];

// With the lock held: the link to the allocation that holds this byte, or the list's final NULL.
static Allocation **link_to(const void *byte) {
    Allocation **link = &allocations;
    while (*link && (uintptr_t)byte - (uintptr_t)(*link)->start >= (*link)->bytes) link = &(*link)->next;
    return link;
}

static void record(void *start, size_t bytes, enum cudaMemoryType type) {
    Allocation *allocation = allocate(sizeof *allocation);
    lock();
    *allocation = (Allocation){allocations, start, bytes, type, device_selected()};
    allocations = allocation;
    unlock();
}

// Returns its size.
static size_t forget(void *start, enum cudaMemoryType type) {
    lock();
    Allocation **link = link_to(start), *allocation = *link;
    if (!allocation || allocation->start != start || allocation->type != type)
        stop("asked to free %p, which was not allocated that way", start);
    *link = allocation->next;
    size_t bytes = allocation->bytes;
    if (type == cudaMemoryTypeDevice) used_bytes[allocation->device] -= bytes;
    unlock();
    free(allocation);
    return bytes;
}

static void *map(size_t bytes, enum cudaMemoryType type) {
    if (bytes == 0) return NULL;
    void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) stop("the host cannot back %zu bytes of simulated memory: %s", bytes, strerror(errno));
    record(start, bytes, type);
    return start;
}

static cudaError_t unmap(void *start, enum cudaMemoryType type) {
    if (!start) return cudaSuccess;
    cudaDeviceSynchronize();  // As CUDA does: queued work may still use the memory.
    munmap(start, forget(start, type));
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **start, size_t bytes) {
    size_t capacity = node_gpu_memory_bytes(), *used = &used_bytes[device_selected()];
    lock();
    bool fits = bytes <= capacity - *used;
    if (fits) *used += bytes;
    unlock();
    if (!fits) return device_error(cudaErrorMemoryAllocation);
    *start = map(bytes, cudaMemoryTypeDevice);
    return cudaSuccess;
}

cudaError_t cudaHostAlloc(void **start, size_t bytes, unsigned flags) {
    *start = map(bytes, cudaMemoryTypeHost);
    return cudaSuccess;
}

cudaError_t cudaFree(void *start) { return unmap(start, cudaMemoryTypeDevice); }
cudaError_t cudaFreeHost(void *start) { return unmap(start, cudaMemoryTypeHost); }

cudaError_t cudaHostRegister(void *start, size_t bytes, unsigned flags) {
    record(start, bytes, cudaMemoryTypeHost);
    return cudaSuccess;
}

cudaError_t cudaHostUnregister(void *start) {
    forget(start, cudaMemoryTypeHost);
    return cudaSuccess;
}

cudaError_t cudaHostGetDevicePointer(void **on_device, void *on_host, unsigned flags) {
    *on_device = on_host;
    return cudaSuccess;
}

// NCCL makes a pool for each communicator. Allocating from one is not implemented, so it holds nothing.

cudaError_t cudaMemPoolCreate(cudaMemPool_t *pool, const struct cudaMemPoolProps *properties) {
    *pool = allocate(1);
    return cudaSuccess;
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value) {
    return cudaSuccess;
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) {
    free(pool);
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
    *total_bytes = node_gpu_memory_bytes();
    lock();
    *free_bytes = *total_bytes - used_bytes[device_selected()];
    unlock();
    return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *pointer) {
    lock();
    Allocation *found = *link_to(pointer), none = {.type = cudaMemoryTypeUnregistered, .device = cudaInvalidDeviceId};
    Allocation allocation = found ? *found : none;
    unlock();
    *attributes = (struct cudaPointerAttributes){
        .type = allocation.type,
        .device = allocation.device,
        .devicePointer = allocation.type == cudaMemoryTypeUnregistered ? NULL : (void *)pointer,
        .hostPointer = allocation.type == cudaMemoryTypeDevice ? NULL : (void *)pointer,
    };
    return cudaSuccess;
}
