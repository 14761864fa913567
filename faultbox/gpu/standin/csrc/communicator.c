#include "communicator.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "device.h"
#include "event.h"
#include "operation.h"
#include "stop.h"

// FNV-1a. An id is only ever hashed, so nothing depends on what NCCL puts in it.
static const uint64_t EMPTY_HASH = 0xcbf29ce484222325;

static uint64_t hash(uint64_t so_far, const void *data, size_t bytes) {
    // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it cannot follow the bytes of a wider type.
    for (size_t i = 0; i < bytes; i++) so_far = (so_far ^ ((const uint8_t *)data)[i]) * 0x100000001b3;
    return so_far;
}

// The real library chooses its network interface, logs it or complains, the first time that it makes an id.
// Only rank 0 makes one of its own accord; on the others NCCL would do this while creating the communicator.
static ncclResult_t let_nccl_choose_interface(void) {
    static atomic_bool chosen;
    if (chosen) return ncclSuccess;
    void *library = dlopen("libnccl.so.2", RTLD_LAZY | RTLD_NOLOAD);
    ncclResult_t (*get_unique_id)(ncclUniqueId *) = library ? dlsym(library, "ncclGetUniqueId") : NULL;
    if (!get_unique_id) stop("this build of torch has not loaded libnccl.so.2");
    ncclResult_t result = get_unique_id(&(ncclUniqueId){0});
    chosen = result == ncclSuccess;
    return result;
}

static ncclComm_t create(uint64_t key, int size, int rank, int device) {
    if (rank < 0 || rank >= size) stop("a communicator of %d ranks has no rank %d", size, rank);
    ncclComm_t communicator = allocate(sizeof *communicator);
    communicator->key = key;
    communicator->device = device;
    cudaEventCreateWithFlags(&communicator->latest, cudaEventDisableTiming);
    exchange_join(&communicator->exchange, key, size, rank);
    return communicator;
}

ncclResult_t ncclCommInitRank(ncclComm_t *created, int size, ncclUniqueId id, int rank) {
    ncclResult_t result = rank == 0 ? ncclSuccess : let_nccl_choose_interface();
    if (result == ncclSuccess) *created = create(hash(EMPTY_HASH, &id, sizeof id), size, rank, device_selected());
    return result;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *created, int size, ncclUniqueId id, int rank, ncclConfig_t *config) {
    return ncclCommInitRank(created, size, id, rank);
}

ncclResult_t ncclCommInitRankScalable(ncclComm_t *created, int size, int rank, int id_count, ncclUniqueId *ids,
                                      ncclConfig_t *config) {
    return ncclCommInitRank(created, size, ids[0], rank);
}

// Ranks of one colour form a communicator, in the order of their keys, then of their old ranks.
ncclResult_t ncclCommSplit(ncclComm_t parent, int color, int key, ncclComm_t *created, ncclConfig_t *config) {
    Exchange *exchange = &parent->exchange;
    struct {
        int color, key;
    } own = {color, key}, *all = allocate(exchange->size * sizeof own);
    mark_await(event_mark(parent->latest));
    collective_run(exchange, &(Operation){SPLIT, (char *)&own, (char *)all, sizeof own, .type = ncclUint8});

    int size = 0, rank = 0;
    for (int other = 0; other < exchange->size; other++) {
        if (all[other].color != color) continue;
        size++;
        rank += all[other].key < key || (all[other].key == key && other < exchange->rank);
    }
    free(all);

    *created = NULL;
    if (exchange->aborted) return ncclInternalError;
    uint64_t lineage[] = {parent->key, parent->splits++, color};
    if (color != NCCL_SPLIT_NOCOLOR)
        *created = create(hash(EMPTY_HASH, lineage, sizeof lineage), size, rank, parent->device);
    return ncclSuccess;
}

// torch passes NULL when it ends a communicator for the second time.

ncclResult_t ncclCommAbort(ncclComm_t communicator) {
    if (communicator) exchange_abort(&communicator->exchange);
    return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t communicator) {
    if (communicator) mark_await(event_mark(communicator->latest));
    return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t communicator) { return ncclCommFinalize(communicator); }

// There is no transport that could fail.
ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator, ncclResult_t *error) {
    *error = ncclSuccess;
    return ncclSuccess;
}

ncclResult_t ncclCommCount(const ncclComm_t communicator, int *size) {
    *size = communicator->exchange.size;
    return ncclSuccess;
}

ncclResult_t ncclCommUserRank(const ncclComm_t communicator, int *rank) {
    *rank = communicator->exchange.rank;
    return ncclSuccess;
}

ncclResult_t ncclCommCuDevice(const ncclComm_t communicator, int *device) {
    *device = communicator->device;
    return ncclSuccess;
}
