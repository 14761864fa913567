// Calls between ncclGroupStart and ncclGroupEnd are enqueued together: one batch for each communicator.
// A call outside any group is a group of one.

#include <stdlib.h>
#include <string.h>

#include "communicator.h"
#include "operation.h"
#include "stop.h"
#include "stream.h"

static _Thread_local int depth;
static _Thread_local Operation *pending;

typedef struct {
    size_t count;
    Operation operations[];
} Batch;

// Transfers note their progress in their operations, so each run has a copy.
static void run_batch(void *argument) {
    const Batch *batch = argument;
    Operation *operations = allocate(batch->count * sizeof *operations);
    memcpy(operations, batch->operations, batch->count * sizeof *operations);
    Exchange *exchange = &operations->communicator->exchange;
    for (size_t at = 0; at < batch->count; at++) {
        operations[at].next = at + 1 < batch->count ? &operations[at + 1] : NULL;
        if (!is_transfer(&operations[at])) collective_run(exchange, &operations[at]);
    }
    transfers_run(exchange, operations);
    free(operations);
}

static Batch *take_pending(ncclComm_t communicator) {
    size_t most = 0;
    for (Operation *operation = pending; operation; operation = operation->next) most++;
    Batch *batch = allocate(sizeof *batch + most * sizeof(Operation));
    for (Operation **link = &pending; *link;) {
        Operation *operation = *link;
        if (operation->communicator != communicator) {
            link = &operation->next;
            continue;
        }
        *link = operation->next;
        batch->operations[batch->count++] = *operation;
        free(operation);
    }
    return batch;
}

static void enqueue_batch(Batch *batch) {
    ncclComm_t communicator = batch->operations->communicator;
    cudaStream_t stream = batch->operations->stream;
    for (size_t at = 0; at < batch->count; at++)
        if (batch->operations[at].stream != stream)
            stop("a group that uses one communicator on two streams is not implemented");

    // A communicator's work runs in the order of the calls, even from different streams and graphs.
    cudaStreamWaitEvent(stream, communicator->latest, cudaEventWaitExternal);
    stream_enqueue(stream, run_batch, batch, sizeof *batch + batch->count * sizeof(Operation));
    cudaEventRecordWithFlags(communicator->latest, stream, cudaEventRecordExternal);
    free(batch);
}

ncclResult_t ncclGroupStart(void) {
    depth++;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void) {
    if (depth == 0) return ncclInvalidUsage;
    if (--depth == 0)
        while (pending) enqueue_batch(take_pending(pending->communicator));
    return ncclSuccess;
}

ncclResult_t group_add(Operation operation) {
    // NCCL refuses these too, with the same code.
    if (!operation.communicator) return ncclInvalidArgument;
    if (operation.peer < 0 || operation.peer >= operation.communicator->exchange.size) return ncclInvalidArgument;

    Operation **end = &pending;
    while (*end) end = &(*end)->next;
    *end = allocate(sizeof operation);
    **end = operation;
    ncclGroupStart();
    return ncclGroupEnd();
}
