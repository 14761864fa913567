// Streams are real queues, so the host runs ahead of a collective that is stuck, as it does with a GPU.
// That is what lets torch's watchdog see work that was enqueued and never completed.
#pragma once

#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stdint.h>

// A point in a stream, reached once the tasks that were ahead of it have run. The zero mark is always reached.
typedef struct {
    struct CUstream_st *stream;
    uint64_t position;
} Mark;

// Runs `run` on a copy of `arguments`, after all that is already in the stream. It may block.
// In a capture, it runs at each launch of the graph, so it must leave its arguments as they are.
cudaError_t stream_enqueue(cudaStream_t stream, void (*run)(void *arguments), const void *arguments, size_t size);

// Holds back what is enqueued from now on, until the mark is reached.
void stream_wait_for(cudaStream_t stream, Mark mark);

// The streams on which the branches of a graph run when it is launched into this one, which is itself lane 0.
cudaStream_t stream_lane(cudaStream_t stream, int lane);

// Waits for all the work of the selected device.
void streams_await_all(void);

Mark stream_end(cudaStream_t stream);
bool mark_reached(Mark mark);

// These two return the context's error if it is broken. The first returns cudaErrorNotReady before the mark is reached.
cudaError_t mark_query(Mark mark);
cudaError_t mark_await(Mark mark);
