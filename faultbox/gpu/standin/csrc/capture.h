// While a stream is captured, its work goes into a graph and does not run. What CUDA forbids meanwhile is an error,
// and invalidates the capture.
#pragma once

#include "graph.h"

// Where an event stands, if it was last recorded in a capture. Otherwise `capture` is zero.
typedef struct {
    unsigned long long capture;
    Nodes after;
} CapturedPoint;

bool capture_includes(cudaStream_t stream);

// These two are for a stream that a capture includes.
cudaError_t capture_add(cudaStream_t stream, Action action);
cudaError_t capture_record(cudaStream_t stream, CapturedPoint *point);

// The stream joins the point's capture, if it has not yet, and its next work comes after the point.
cudaError_t capture_wait(cudaStream_t stream, const CapturedPoint *point);

void capture_forget(cudaStream_t stream);

// Each returns an error, or cudaSuccess if the call may go ahead.
cudaError_t capture_forbid_on(cudaStream_t stream);
cudaError_t capture_forbid_on_device(void);
cudaError_t capture_forbid_event(const CapturedPoint *point);
cudaError_t capture_forbid_waiting_outside(cudaStream_t stream);
cudaError_t capture_forbid_unsafe_call(void);  // As the modes of this thread and of the captures decide.
