#include "protocol.h"

#include <algorithm>
#include <cstring>

#include "collectives.h"

namespace {

template <typename T>
T observe(const T *shared) {
    return __atomic_load_n(shared, __ATOMIC_ACQUIRE);
}

template <typename T, typename Value>
void publish(T *shared, Value value) {
    __atomic_store_n(shared, T(value), __ATOMIC_RELEASE);
}

bool has_free_slots(const Connection &to, int steps) { return to.step + steps <= observe(to.head) + NCCL_STEPS; }

void return_slots(Connection &from, int steps) { publish(from.head, from.step += steps); }

// Only a connection that the proxy serves has a `connFifo`.
void tell_proxy_size(const Connection &to, size_t bytes) {
    if (to.connFifo) publish(&to.connFifo[to.step % NCCL_STEPS].size, bytes);
}

// The proxy may lend a slot from a pool that several connections share.
char *simple_slot(const Connection &connection) {
    size_t index = connection.step % NCCL_STEPS;
    bool is_lent = connection.connFifo && connection.connFifo[index].mode == NCCL_MODE_OFFSET;
    size_t offset = is_lent ? observe(&connection.connFifo[index].offset) : index * connection.stepSize;
    return connection.buffs[NCCL_PROTO_SIMPLE] + offset;
}

// In LL, a word is four bytes of data below four of flag. Words go in pairs, which NCCL calls lines.
constexpr size_t DATA_PER_WORD = 4;

size_t words_for(size_t bytes) { return divUp(bytes, 2 * DATA_PER_WORD) * 2; }

uint64_t flag_of(const Connection &connection) { return NCCL_LL_FLAG(connection.step + 1); }

}  // namespace

Simple::Simple(const ncclKernelComm &comm, int steps_per_chunk, int steps_per_slice)
    : slot_bytes_(comm.buffSizes[NCCL_PROTO_SIMPLE] / NCCL_STEPS),
      steps_per_chunk_(steps_per_chunk),
      steps_per_slice_(steps_per_slice) {}

int Simple::slices() const { return steps_per_chunk_ / steps_per_slice_; }

// An even share in packs of 16 elements, but a small chunk goes whole in the first slice.
size_t Simple::slice_bytes(size_t chunk_bytes, size_t element_bytes) const {
    size_t share = divUp(chunk_bytes / element_bytes, 16 * slices()) * 16;
    size_t least = slot_bytes_ / element_bytes * steps_per_slice_ / 32;
    return std::max(share, least) * element_bytes;
}

// A collective starts on a whole chunk. The slots that it skips are returned at once.
void Simple::start_receiving(Connection &from) const {
    return_slots(from, int(roundUp(from.step, steps_per_chunk_) - from.step));
}

void Simple::start_sending(Connection &to) const { to.step = roundUp(to.step, steps_per_chunk_); }

bool Simple::can_receive(const Connection &from, size_t) const {
    return observe(from.tail) >= from.step + steps_per_slice_;
}

bool Simple::can_send(const Connection &to) const { return has_free_slots(to, steps_per_slice_); }

void Simple::receive(Connection &from, char *data, size_t bytes) const {
    std::copy_n(simple_slot(from), bytes, data);
    return_slots(from, steps_per_slice_);
}

void Simple::send(Connection &to, const char *data, size_t bytes) const {
    std::copy_n(data, bytes, simple_slot(to));
    tell_proxy_size(to, bytes);
    publish(to.tail, to.step += steps_per_slice_);
}

LowLatency::LowLatency(const ncclKernelComm &comm)
    : words_per_slot_(comm.buffSizes[NCCL_PROTO_LL] / NCCL_STEPS / sizeof(uint64_t)) {}

int LowLatency::slices() const { return 1; }

size_t LowLatency::slice_bytes(size_t chunk_bytes, size_t) const { return chunk_bytes; }

uint64_t *LowLatency::slot(const Connection &connection) const {
    auto *slots = reinterpret_cast<uint64_t *>(connection.buffs[NCCL_PROTO_LL]);
    return slots + connection.step % NCCL_STEPS * words_per_slot_;
}

// From the last word, which is the likeliest to be missing.
bool LowLatency::can_receive(const Connection &from, size_t bytes) const {
    const uint64_t *words = slot(from);
    for (size_t i = words_for(bytes); i-- > 0;)
        if (observe(words + i) >> 32 != flag_of(from)) return false;
    return true;
}

bool LowLatency::can_send(const Connection &to) const { return has_free_slots(to, 1); }

void LowLatency::receive(Connection &from, char *data, size_t bytes) const {
    const uint64_t *word = slot(from);
    for (size_t at = 0; at < bytes; at += DATA_PER_WORD) memcpy(data + at, word++, std::min(DATA_PER_WORD, bytes - at));
    return_slots(from, 1);
}

void LowLatency::send(Connection &to, const char *data, size_t bytes) const {
    // Flags repeat in a long run. Shortly before they do, each slot is written whole, so that no old one is left.
    bool overwrites_old_flags = (to.step & NCCL_LL_CLEAN_MASK) == NCCL_LL_CLEAN_MASK;
    size_t count = overwrites_old_flags ? words_per_slot_ : words_for(bytes);
    uint64_t *words = slot(to);
    for (size_t i = 0, at = 0; i < count; i++, at += DATA_PER_WORD) {
        uint32_t payload = 0;
        if (at < bytes) memcpy(&payload, data + at, std::min(DATA_PER_WORD, bytes - at));
        publish(words + i, flag_of(to) << 32 | payload);
    }
    tell_proxy_size(to, count * sizeof *words);
    to.step++;
}
