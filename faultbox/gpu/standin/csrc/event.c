// An event is a mark in a stream. The watchdog polls one to learn whether a collective has finished.

#include <stdlib.h>
#include <time.h>

#include "device.h"
#include "lock.h"
#include "stop.h"
#include "stream.h"

typedef struct CUevent_st {
    Mark mark;
    bool timed;
    _Atomic double reached_ms;  // Several streams may be recording it.
    _Atomic int references;     // The job's, and one for each timestamp still in a stream.
} Event;

static Mark mark_of(Event *event) {
    lock();
    Mark mark = event->mark;
    unlock();
    return mark;
}

static void release(Event *event) {
    if (--event->references == 0) free(event);
}

static void run_timestamp(void *argument) {
    Event *event = *(Event **)argument;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    event->reached_ms = now.tv_sec * 1e3 + now.tv_nsec / 1e6;
    release(event);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *created, unsigned flags) {
    Event *event = *created = allocate(sizeof *event);
    event->timed = !(flags & cudaEventDisableTiming);
    event->references = 1;
    return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t *created) { return cudaEventCreateWithFlags(created, cudaEventDefault); }

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    release(event);
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    if (event->timed) {
        event->references++;
        stream_enqueue(stream, run_timestamp, &event, sizeof(Event *));
    }
    Mark mark = stream_end(stream);
    lock();
    event->mark = mark;
    unlock();
    return cudaSuccess;
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
    return cudaEventRecord(event, stream);
}

cudaError_t cudaEventQuery(cudaEvent_t event) { return mark_reached(mark_of(event)) ? cudaSuccess : cudaErrorNotReady; }

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    mark_await(mark_of(event));
    return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    stream_wait_for(stream, mark_of(event));
    return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
    if (!start->timed || !end->timed) return device_error(cudaErrorInvalidResourceHandle);
    if (cudaEventQuery(start) || cudaEventQuery(end)) return cudaErrorNotReady;
    *milliseconds = (float)(end->reached_ms - start->reached_ms);
    return cudaSuccess;
}
