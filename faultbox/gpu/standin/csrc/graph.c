#include "graph.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "capture.h"
#include "event.h"
#include "lock.h"
#include "stop.h"
#include "stream.h"

typedef struct CUgraphNode_st {
    struct CUgraphNode_st *next, *previous;  // In the order of adding, which has each node after its dependencies.
    size_t index;
    Action action;
    Nodes dependencies;
    int lane;
    bool is_captured, is_joined, is_awaited_elsewhere;

    // Tasks that only follow each other are enqueued as one chain, which spares the lock and the threads.
    struct CUgraphNode_st *next_in_chain;
    bool is_chained;
    max_align_t arguments[];
} Node;

// Something of the job's that must live as long as a graph does.
typedef struct CUuserObject_st {
    cudaHostFn_t destroy;
    void *pointer;
    _Atomic unsigned references;
} UserObject;

typedef struct Holding {
    struct Holding *next;
    UserObject *object;
    unsigned count;
} Holding;

// A sealed graph never changes, so it serves as its own executable graph.
typedef struct CUgraph_st {
    Node *first, *last;
    size_t node_count;
    int lane_count;
    bool is_sealed;
    Holding *holdings;
    Mark latest_launch;
    _Atomic int references;  // The job's handles, and one for each launch that has not ended.
} Graph;

void nodes_add(Nodes *set, const cudaGraphNode_t *nodes, size_t count) {
    Nodes all = {allocate((set->count + count) * sizeof(cudaGraphNode_t)), set->count};
    if (set->count) memcpy(all.nodes, set->nodes, set->count * sizeof(cudaGraphNode_t));
    for (size_t i = 0; i < count; i++) {
        size_t at = 0;
        while (at < all.count && all.nodes[at] != nodes[i]) at++;
        if (at == all.count) all.nodes[all.count++] = nodes[i];
    }
    free(set->nodes);
    *set = all;
}

void nodes_clear(Nodes *set) {
    free(set->nodes);
    *set = (Nodes){0};
}

cudaGraph_t graph_create(void) {
    Graph *graph = allocate(sizeof *graph);
    graph->lane_count = 1;
    graph->references = 1;
    return graph;
}

cudaGraphNode_t graph_add(cudaGraph_t graph, Action action, int lane, Nodes dependencies) {
    if (graph->is_sealed) stop("changing a CUDA graph after its capture is not implemented; use a real GPU");
    Node *node = allocate(sizeof *node + action.size);
    node->index = graph->node_count++;
    node->action = action;
    node->lane = lane;
    node->is_captured = true;
    nodes_add(&node->dependencies, dependencies.nodes, dependencies.count);
    if (action.size) memcpy(node->arguments, action.arguments, action.size);
    if (action.event) event_retain(action.event);
    if (lane >= graph->lane_count) graph->lane_count = lane + 1;
    node->previous = graph->last;
    *(graph->last ? &graph->last->next : &graph->first) = node;
    return graph->last = node;
}

// NCCL adds these beside a capture, so that its next work waits for the graph's. They need not be joined.
cudaError_t cudaGraphAddEventRecordNode(cudaGraphNode_t *created, cudaGraph_t graph,
                                        const cudaGraphNode_t *dependencies, size_t count, cudaEvent_t event) {
    lock();
    *created = graph_add(graph, (Action){RECORD_EVENT, .event = event}, 0, (Nodes){(Node **)dependencies, count});
    (*created)->is_captured = false;
    unlock();
    return cudaSuccess;
}

cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t *from, const cudaGraphNode_t *to,
                                     SINCE_CUDA_13(const cudaGraphEdgeData *edges) size_t count) {
    lock();
    for (size_t i = 0; i < count; i++) {
        if (graph->is_sealed || from[i]->index >= to[i]->index)
            stop("reordering the nodes of a CUDA graph is not implemented; use a real GPU");
        nodes_add(&to[i]->dependencies, &from[i], 1);
    }
    unlock();
    return cudaSuccess;
}

static void form_chains(Graph *graph) {
    for (Node *node = graph->first; node; node = node->next) {
        Nodes before = node->dependencies;
        if (!node->is_captured && before.count) node->lane = before.nodes[0]->lane;
        node->is_chained = node->action.kind == RUN_TASK;
        for (size_t i = 0; i < before.count; i++) {
            if (before.nodes[i]->lane == node->lane) continue;
            before.nodes[i]->is_awaited_elsewhere = true;
            node->is_chained = false;
        }
    }
    Node **latest = allocate(graph->lane_count * sizeof(Node *));
    for (Node *node = graph->first; node; node = node->next) {
        Node *ahead = latest[node->lane];
        node->is_chained &= ahead && ahead->action.kind == RUN_TASK && !ahead->is_awaited_elsewhere;
        if (ahead && node->is_chained) ahead->next_in_chain = node;
        latest[node->lane] = node;
    }
    free(latest);
}

bool graph_seal(cudaGraph_t graph, Nodes last) {
    graph->is_sealed = true;
    for (size_t i = 0; i < last.count; i++) last.nodes[i]->is_joined = true;
    for (Node *node = graph->last; node; node = node->previous) {
        if (node->is_captured && !node->is_joined) return false;
        for (size_t i = 0; i < node->dependencies.count; i++) node->dependencies.nodes[i]->is_joined |= node->is_joined;
    }
    form_chains(graph);
    return true;
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count) {
    lock();
    if (!nodes || *count > graph->node_count) *count = graph->node_count;
    for (Node *node = graph->first; nodes && node && node->index < *count; node = node->next) nodes[node->index] = node;
    unlock();
    return cudaSuccess;
}

cudaError_t cudaGraphNodeGetDependencies(cudaGraphNode_t node, cudaGraphNode_t *dependencies,
                                         SINCE_CUDA_13(cudaGraphEdgeData *edges) size_t *count) {
    if (!dependencies || *count > node->dependencies.count) *count = node->dependencies.count;
    for (size_t i = 0; dependencies && i < *count; i++) dependencies[i] = node->dependencies.nodes[i];
    return cudaSuccess;
}

cudaError_t cudaUserObjectCreate(cudaUserObject_t *created, void *pointer, cudaHostFn_t destroy, unsigned references,
                                 unsigned flags) {
    UserObject *object = *created = allocate(sizeof *object);
    object->destroy = destroy;
    object->pointer = pointer;
    object->references = references;
    return cudaSuccess;
}

cudaError_t cudaUserObjectRelease(cudaUserObject_t object, unsigned count) {
    if (atomic_fetch_sub(&object->references, count) > count) return cudaSuccess;
    object->destroy(object->pointer);
    free(object);
    return cudaSuccess;
}

cudaError_t cudaGraphRetainUserObject(cudaGraph_t graph, cudaUserObject_t object, unsigned count, unsigned flags) {
    if (!(flags & cudaGraphUserObjectMove)) object->references += count;
    Holding *holding = allocate(sizeof *holding);
    lock();
    *holding = (Holding){graph->holdings, object, count};
    graph->holdings = holding;
    unlock();
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    if (--graph->references > 0) return cudaSuccess;
    for (Holding *holding = graph->holdings, *next; holding; holding = next) {
        next = holding->next;
        cudaUserObjectRelease(holding->object, holding->count);
        free(holding);
    }
    for (Node *node = graph->first, *next; node; node = next) {
        next = node->next;
        if (node->action.event) cudaEventDestroy(node->action.event);
        nodes_clear(&node->dependencies);
        free(node);
    }
    free(graph);
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *created, cudaGraph_t graph, unsigned long long flags) {
    graph->references++;
    *created = (cudaGraphExec_t)graph;
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *created, cudaGraph_t graph, unsigned long long flags) {
    return cudaGraphInstantiateWithFlags(created, graph, flags);
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) { return cudaGraphDestroy((Graph *)executable); }

static void run_chain(void *first) {
    for (Node *node = *(Node **)first; node; node = node->next_in_chain) node->action.run(node->arguments);
}

static void run_release(void *graph) { cudaGraphDestroy(*(Graph **)graph); }

// `ends` has a mark for each node that another lane may wait for.
static void launch_chain(Node *node, cudaStream_t lane, Mark *ends) {
    for (size_t i = 0; i < node->dependencies.count; i++) {
        Node *before = node->dependencies.nodes[i];
        if (before->lane != node->lane) stream_wait_for(lane, ends[before->index]);
    }
    switch (node->action.kind) {
        case RUN_TASK: stream_enqueue(lane, run_chain, &node, sizeof(Node *)); break;
        case RECORD_EVENT: cudaEventRecord(node->action.event, lane); break;
        case AWAIT_EVENT: stream_wait_for(lane, event_mark(node->action.event)); break;
    }
    while (node->next_in_chain) node = node->next_in_chain;
    ends[node->index] = stream_end(lane);
}

// Lanes run side by side as on a GPU, so a collective that waits for its peers holds up only what depends on it.
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
    cudaError_t refusal = capture_forbid_on(stream);
    if (refusal) return refusal;
    Graph *graph = (Graph *)executable;
    graph->references++;
    stream_wait_for(stream, graph->latest_launch);
    for (int lane = 1; lane < graph->lane_count; lane++) stream_wait_for(stream_lane(stream, lane), stream_end(stream));

    Mark *ends = allocate(graph->node_count * sizeof *ends);
    for (Node *node = graph->first; node; node = node->next)
        if (!node->is_chained) launch_chain(node, stream_lane(stream, node->lane), ends);
    free(ends);

    for (int lane = 1; lane < graph->lane_count; lane++) stream_wait_for(stream, stream_end(stream_lane(stream, lane)));
    graph->latest_launch = stream_end(stream);
    return stream_enqueue(stream, run_release, &graph, sizeof(Graph *));
}
