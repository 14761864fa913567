// Copies and fills move real bytes, in stream order.

#include <stdlib.h>
#include <string.h>

#include "capture.h"
#include "stop.h"
#include "stream.h"

typedef struct {
    void *to;
    const void *from;
    size_t bytes;
    void *staging;  // Freed afterwards.
} Copy;

typedef struct {
    void *to;
    int value;
    size_t bytes;
} Fill;

static void run_copy(void *arguments) {
    Copy *copy = arguments;
    memmove(copy->to, copy->from, copy->bytes);
    free(copy->staging);
}

static void run_fill(void *arguments) {
    Fill *fill = arguments;
    memset(fill->to, fill->value, fill->bytes);
}

// With nothing to wait for, the caller does the work itself and spares two thread switches.
static cudaError_t submit(cudaStream_t stream, void (*run)(void *), void *arguments, size_t size) {
    if (capture_includes(stream) || mark_query(stream_end(stream)) != cudaSuccess)
        return stream_enqueue(stream, run, arguments, size);
    run(arguments);
    return cudaSuccess;
}

static bool is_pageable(const void *start) {
    struct cudaPointerAttributes attributes;
    cudaPointerGetAttributes(&attributes, start);
    return attributes.type == cudaMemoryTypeUnregistered;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind, cudaStream_t stream) {
    if (bytes == 0) return cudaSuccess;
    Copy copy = {to, from, bytes, NULL};
    if (capture_includes(stream)) return submit(stream, run_copy, &copy, sizeof copy);
    // CUDA is done with pageable memory when the call returns: it waits for a target, and stages a source.
    if (is_pageable(to)) {
        cudaError_t error = mark_await(stream_end(stream));
        if (!error) run_copy(&copy);
        return error;
    }
    if (is_pageable(from)) copy.from = copy.staging = memcpy(allocate(bytes), from, bytes);
    return submit(stream, run_copy, &copy, sizeof copy);
}

cudaError_t cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device, size_t bytes,
                                cudaStream_t stream) {
    return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream);
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind) {
    cudaMemcpyAsync(to, from, bytes, kind, cudaStreamLegacy);
    return cudaStreamSynchronize(cudaStreamLegacy);
}

cudaError_t cudaMemsetAsync(void *to, int value, size_t bytes, cudaStream_t stream) {
    Fill fill = {to, value, bytes};
    return bytes ? submit(stream, run_fill, &fill, sizeof fill) : cudaSuccess;
}

cudaError_t cudaMemset(void *to, int value, size_t bytes) {
    return cudaMemsetAsync(to, value, bytes, cudaStreamLegacy);
}
