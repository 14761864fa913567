#include "exchange.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "node.h"
#include "stop.h"

// Writing to a hole in a mapped file on a full disk raises SIGBUS, which would pass for a crash of the job.
static void reserve(int file, size_t offset, size_t bytes) {
    while (fallocate(file, 0, offset, bytes) != 0 && errno != EOPNOTSUPP)
        if (errno != EINTR) stop("cannot reserve %zu bytes in the exchange folder: %s", bytes, strerror(errno));
}

static void map_file(Exchange *exchange, const char *path) {
    size_t ranks = exchange->size, pairs = ranks * ranks;
    size_t desks_at = _Alignof(Desk);
    size_t mailboxes_at = desks_at + ranks * sizeof(Desk);
    size_t pieces_at = (mailboxes_at + pairs * sizeof(Mailbox) + PIECE_BYTES - 1) / PIECE_BYTES * PIECE_BYTES;
    size_t length = pieces_at + pairs * PIECE_BYTES;

    // Every rank does the same, so none has to be first: a new file is all zeroes, which is the starting state.
    int file = exchange->file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0 || ftruncate(file, length) != 0) stop("cannot create %s: %s", path, strerror(errno));
    reserve(file, 0, pieces_at);
    char *start = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (start == MAP_FAILED) stop("cannot map %s: %s", path, strerror(errno));
    madvise(start, length, MADV_RANDOM);  // Reading ahead would fill the holes with pages.

    exchange->arrivals = (_Atomic uint64_t *)start;
    exchange->desks = (Desk *)(start + desks_at);
    exchange->mailboxes = (Mailbox *)(start + mailboxes_at);
    exchange->mailbox_pieces = start + pieces_at;
}

void exchange_join(Exchange *exchange, uint64_t key, int size, int rank) {
    exchange->rank = rank;
    exchange->size = size;
    // With the size in the name, ranks that disagree on it wait apart, and never share a file of the wrong shape.
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/communicator-%016" PRIx64 "-of-%d", node_exchange_folder(), key, size);
    if (length >= PATH_MAX) stop("the exchange folder's path is too long");
    map_file(exchange, path);
    exchange_meet(exchange);
    unlink(path);
}

void exchange_ring(Exchange *exchange, int rank) {
    atomic_uint *doorbell = &exchange->desks[rank].doorbell;
    ++*doorbell;
    syscall(SYS_futex, doorbell, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

bool exchange_await(Exchange *exchange, bool (*done)(Exchange *exchange, void *context), void *context) {
    atomic_uint *doorbell = &exchange->desks[exchange->rank].doorbell;
    for (;;) {
        unsigned rings = *doorbell;  // Read first, so that a ring during the checks cancels the sleep.
        if (exchange->aborted) return false;
        if (done(exchange, context)) return true;
        if (syscall(SYS_futex, doorbell, FUTEX_WAIT, rings, NULL, NULL, 0) != 0 && errno != EAGAIN && errno != EINTR)
            stop("cannot wait on a file in the exchange folder: %s", strerror(errno));
    }
}

void exchange_abort(Exchange *exchange) {
    exchange->aborted = true;
    exchange_ring(exchange, exchange->rank);
}

static bool all_have_come(Exchange *exchange, void *unused) {
    return *exchange->arrivals >= exchange->meetings * exchange->size;
}

bool exchange_meet(Exchange *exchange) {
    if (exchange->aborted) return false;
    bool is_last = ++*exchange->arrivals == ++exchange->meetings * exchange->size;
    if (!is_last) return exchange_await(exchange, all_have_come, NULL);
    for (int rank = 0; rank < exchange->size; rank++) exchange_ring(exchange, rank);
    return true;
}

Mailbox *exchange_mailbox(Exchange *exchange, int sender, int receiver) {
    return &exchange->mailboxes[(size_t)sender * exchange->size + receiver];
}

char *exchange_mailbox_piece(Exchange *exchange, Mailbox *mailbox, size_t bytes) {
    char *piece = exchange->mailbox_pieces + (mailbox - exchange->mailboxes) * PIECE_BYTES;
    if (bytes > mailbox->reserved_bytes) {
        reserve(exchange->file, piece - (char *)exchange->arrivals, bytes);
        mailbox->reserved_bytes = bytes;
    }
    return piece;
}
