#include "capture.h"

#include <pthread.h>
#include <stdlib.h>

#include "device.h"
#include "lock.h"
#include "stop.h"

typedef struct Capture {
    unsigned long long id;
    cudaGraph_t graph;
    cudaStream_t origin;
    enum cudaStreamCaptureMode mode;
    pthread_t thread;
    int device, last_lane;
    bool is_invalidated;
} Capture;

// A stream in a capture.
typedef struct Member {
    struct Member *next;
    cudaStream_t stream;
    Capture *capture;
    Nodes last;  // What its next node will depend on.
    int lane;    // Chosen with its first node, since many streams join only to pass dependencies on.
} Member;

enum { NO_LANE = -1 };

static Member *_Atomic members;  // Atomic, so that a job with no capture takes no lock for them.
static unsigned long long last_id;
static _Thread_local enum cudaStreamCaptureMode thread_mode = cudaStreamCaptureModeGlobal;

// Those that look at the members are called with the lock held.

static Member *member_for(cudaStream_t stream) {
    Member *member = members;
    while (member && member->stream != stream) member = member->next;
    return member;
}

static Capture *capture_with(unsigned long long id) {
    Member *member = members;
    while (member && member->capture->id != id) member = member->next;
    return member ? member->capture : NULL;
}

static Member *join(cudaStream_t stream, Capture *capture, int lane) {
    Member *member = allocate(sizeof *member);
    *member = (Member){members, stream, capture, .lane = lane};
    members = member;
    return member;
}

// Removes the members that have this stream or this capture.
static void leave(cudaStream_t stream, const Capture *capture) {
    Member *first = members;
    for (Member **link = &first; *link;) {
        Member *member = *link;
        if (member->stream != stream && member->capture != capture) {
            link = &member->next;
            continue;
        }
        *link = member->next;
        nodes_clear(&member->last);
        free(member);
    }
    members = first;
}

static cudaError_t invalidate(Capture *capture, cudaError_t error) {
    capture->is_invalidated = true;
    return error;
}

static cudaError_t validity_of(const Member *member) {
    if (!member) return cudaErrorIllegalState;
    return member->capture->is_invalidated ? cudaErrorStreamCaptureInvalidated : cudaSuccess;
}

static cudaError_t unlock_with(cudaError_t error) {
    unlock();
    return error ? device_error(error) : cudaSuccess;
}

static bool is_legacy(cudaStream_t stream) { return !stream || stream == cudaStreamLegacy; }

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
    if (stream == cudaStreamPerThread) stop("capturing the per-thread stream is not implemented; use a real GPU");
    if (is_legacy(stream)) return device_error(cudaErrorStreamCaptureUnsupported);
    int device = device_selected();
    lock();
    if (member_for(stream)) return unlock_with(cudaErrorIllegalState);
    Capture *capture = allocate(sizeof *capture);
    *capture = (Capture){++last_id, graph_create(), stream, mode, pthread_self(), .device = device};
    join(stream, capture, 0);
    return unlock_with(cudaSuccess);
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
    *graph = NULL;
    lock();
    Member *member = member_for(stream);
    if (!member) return unlock_with(cudaErrorIllegalState);
    Capture *capture = member->capture;
    if (capture->origin != stream) return unlock_with(invalidate(capture, cudaErrorStreamCaptureUnmatched));
    if (capture->mode != cudaStreamCaptureModeRelaxed && !pthread_equal(capture->thread, pthread_self()))
        return unlock_with(invalidate(capture, cudaErrorStreamCaptureWrongThread));

    cudaError_t error = validity_of(member);
    if (!error && !graph_seal(capture->graph, member->last)) error = cudaErrorStreamCaptureUnjoined;
    leave(stream, capture);
    unlock();
    if (error)
        cudaGraphDestroy(capture->graph);
    else
        *graph = capture->graph;
    free(capture);
    return error ? device_error(error) : cudaSuccess;
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, enum cudaStreamCaptureStatus *status, unsigned long long *id,
                                     cudaGraph_t *graph, const cudaGraphNode_t **dependencies,
                                     SINCE_CUDA_13(const cudaGraphEdgeData **edges) size_t *dependency_count) {
    *status = cudaStreamCaptureStatusNone;
    if (!members) return cudaSuccess;
    lock();
    Member *member = member_for(stream);
    if (!member) return unlock_with(cudaSuccess);
    *status = validity_of(member) ? cudaStreamCaptureStatusInvalidated : cudaStreamCaptureStatusActive;
    if (id) *id = member->capture->id;
    if (graph) *graph = member->capture->graph;
    if (dependencies) *dependencies = member->last.nodes;
    if (dependency_count) *dependency_count = member->last.count;
    return unlock_with(cudaSuccess);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status) {
    return cudaStreamGetCaptureInfo(stream, status, NULL, NULL, NULL, SINCE_CUDA_13(NULL) NULL);
}

cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t stream, cudaGraphNode_t *dependencies,
                                                SINCE_CUDA_13(const cudaGraphEdgeData *edges) size_t count,
                                                unsigned flags) {
    lock();
    Member *member = member_for(stream);
    if (validity_of(member)) return unlock_with(validity_of(member));
    if (flags == cudaStreamSetCaptureDependencies) member->last.count = 0;
    nodes_add(&member->last, dependencies, count);
    return unlock_with(cudaSuccess);
}

cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode) {
    enum cudaStreamCaptureMode before = thread_mode;
    thread_mode = *mode;
    *mode = before;
    return cudaSuccess;
}

bool capture_includes(cudaStream_t stream) {
    enum cudaStreamCaptureStatus status;
    cudaStreamIsCapturing(stream, &status);
    return status != cudaStreamCaptureStatusNone;
}

cudaError_t capture_add(cudaStream_t stream, Action action) {
    lock();
    Member *member = member_for(stream);
    if (validity_of(member)) return unlock_with(validity_of(member));
    if (member->lane == NO_LANE) member->lane = ++member->capture->last_lane;
    cudaGraphNode_t node = graph_add(member->capture->graph, action, member->lane, member->last);
    nodes_clear(&member->last);
    nodes_add(&member->last, &node, 1);
    return unlock_with(cudaSuccess);
}

cudaError_t capture_record(cudaStream_t stream, CapturedPoint *point) {
    lock();
    Member *member = member_for(stream);
    if (validity_of(member)) return unlock_with(validity_of(member));
    point->capture = member->capture->id;
    nodes_clear(&point->after);
    nodes_add(&point->after, member->last.nodes, member->last.count);
    return unlock_with(cudaSuccess);
}

cudaError_t capture_wait(cudaStream_t stream, const CapturedPoint *point) {
    lock();
    Capture *capture = capture_with(point->capture);
    if (!capture) return unlock_with(cudaErrorInvalidValue);
    if (is_legacy(stream)) return unlock_with(invalidate(capture, cudaErrorStreamCaptureImplicit));
    Member *member = member_for(stream);
    if (!member) member = join(stream, capture, NO_LANE);
    if (member->capture != capture)
        return unlock_with(invalidate(member->capture, invalidate(capture, cudaErrorStreamCaptureMerge)));
    nodes_add(&member->last, point->after.nodes, point->after.count);
    return unlock_with(validity_of(member));
}

void capture_forget(cudaStream_t stream) {
    lock();
    leave(stream, NULL);
    unlock();
}

static cudaError_t forbid_on(cudaStream_t stream, cudaError_t error) {
    if (!members) return cudaSuccess;
    lock();
    Member *member = member_for(stream);
    return unlock_with(member ? invalidate(member->capture, error) : cudaSuccess);
}

cudaError_t capture_forbid_on(cudaStream_t stream) { return forbid_on(stream, cudaErrorStreamCaptureUnsupported); }

cudaError_t capture_forbid_waiting_outside(cudaStream_t stream) {
    return forbid_on(stream, cudaErrorStreamCaptureIsolation);
}

cudaError_t capture_forbid_event(const CapturedPoint *point) {
    lock();
    Capture *capture = capture_with(point->capture);
    if (capture) capture->is_invalidated = true;
    return unlock_with(point->capture ? cudaErrorCapturedEvent : cudaSuccess);
}

static cudaError_t forbid_during(bool (*conflicts)(const Capture *)) {
    if (!members) return cudaSuccess;
    cudaError_t error = cudaSuccess;
    lock();
    for (Member *member = members; member; member = member->next)
        if (conflicts(member->capture)) error = invalidate(member->capture, cudaErrorStreamCaptureUnsupported);
    return unlock_with(error);
}

static bool is_on_this_device(const Capture *capture) { return capture->device == device_selected(); }

static bool restricts_this_thread(const Capture *capture) {
    if (thread_mode == cudaStreamCaptureModeRelaxed) return false;
    if (pthread_equal(capture->thread, pthread_self())) return capture->mode != cudaStreamCaptureModeRelaxed;
    return capture->mode == cudaStreamCaptureModeGlobal && thread_mode == cudaStreamCaptureModeGlobal;
}

cudaError_t capture_forbid_on_device(void) { return forbid_during(is_on_this_device); }
cudaError_t capture_forbid_unsafe_call(void) { return forbid_during(restricts_this_thread); }
