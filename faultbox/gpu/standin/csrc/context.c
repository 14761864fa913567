#include "context.h"

#include <pthread.h>
#include <stdatomic.h>

#include "device.h"
#include "lock.h"
#include "node.h"

static _Atomic cudaError_t sticky;

cudaError_t simgpu_context_error(void) { return sticky; }

void simgpu_break_context(cudaError_t error) {
    lock();
    if (!sticky) sticky = error;
    announce_change();
    unlock();
}

// A context does not survive a fork, so a data loader's worker cannot touch its parent's CUDA tensors.
static void lose_in_child(void) {
    for (int ordinal = 0; ordinal < MAX_GPUS; ordinal++)
        if (device_in_use(ordinal)) sticky = cudaErrorInitializationError;
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, lose_in_child); }
