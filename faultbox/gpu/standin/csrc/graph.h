// A graph holds the tasks that streams were given during a capture, and gives them to streams again at each launch.
#pragma once

#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stddef.h>

// CUDA 13 gave several calls one more parameter, for the kinds of edges. Here every edge is a plain dependency.
#if CUDART_VERSION >= 13000
#define SINCE_CUDA_13(parameter) parameter,
#else
#define SINCE_CUDA_13(parameter)
#endif

// A set. The zero value is empty.
typedef struct {
    cudaGraphNode_t *nodes;
    size_t count;
} Nodes;

void nodes_add(Nodes *set, const cudaGraphNode_t *nodes, size_t count);
void nodes_clear(Nodes *set);

// What a node does: it runs a task, or it records or waits for an event that is seen outside the graph.
typedef struct {
    enum { RUN_TASK, RECORD_EVENT, AWAIT_EVENT } kind;
    void (*run)(void *arguments);
    const void *arguments;
    size_t size;
    cudaEvent_t event;
} Action;

cudaGraph_t graph_create(void);

// With the lock held. The nodes of a lane run in order on one thread, and lane 0 is the stream of the launch.
cudaGraphNode_t graph_add(cudaGraph_t graph, Action action, int lane, Nodes dependencies);

// Ends the adding of nodes. Returns whether all the captured ones lead to those in `last`.
bool graph_seal(cudaGraph_t graph, Nodes last);
