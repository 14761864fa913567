// Calls between ncclGroupStart and ncclGroupEnd are enqueued together: one batch for each communicator.
// A call outside any group is a group of one.

#include <stdlib.h>

#include "communicator.h"
#include "operation.h"
#include "stop.h"

static _Thread_local int depth;
static _Thread_local Operation *pending;

static void run_batch(void *argument) {
    Operation *batch = *(Operation **)argument;
    Exchange *exchange = &batch->communicator->exchange;
    for (Operation *operation = batch; operation; operation = operation->next)
        if (!is_transfer(operation)) collective_run(exchange, operation);
    transfers_run(exchange, batch);

    while (batch) {
        Operation *next = batch->next;
        free(batch);
        batch = next;
    }
}

static Operation *take_pending(ncclComm_t communicator) {
    Operation *batch = NULL, **end = &batch;
    for (Operation **link = &pending; *link;) {
        Operation *operation = *link;
        if (operation->communicator != communicator) {
            link = &operation->next;
            continue;
        }
        *link = operation->next;
        operation->next = NULL;
        *end = operation;
        end = &operation->next;
    }
    return batch;
}

static void enqueue_batch(Operation *batch) {
    ncclComm_t communicator = batch->communicator;
    cudaStream_t stream = batch->stream;
    for (Operation *operation = batch; operation; operation = operation->next)
        if (operation->stream != stream) stop("a group that uses one communicator on two streams is not implemented");

    // A communicator's work runs in the order of the calls, even from different streams.
    stream_wait_for(stream, communicator->latest);
    stream_enqueue(stream, run_batch, &batch, sizeof(Operation *));
    communicator->latest = stream_end(stream);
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
