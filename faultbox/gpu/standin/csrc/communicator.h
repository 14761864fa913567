// A communicator, from its creation to its end.
#pragma once

#include <nccl.h>

#include "exchange.h"

// Never freed or unmapped: torch's watchdog and the streams may still hold one after its end.
struct ncclComm {
    Exchange exchange;
    uint64_t key;  // The same on every rank, and different for every communicator.
    uint64_t splits;
    int device;
    cudaEvent_t latest;  // Just past the work that was enqueued last, on whichever stream or by whichever graph.
};
