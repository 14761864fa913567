// Run the NCCL kernel with a thread for each rank. This file takes the place of NCCL's host code: it connects the ranks
// and lays out their work. Every buffer is on the heap and no larger than it must be, so the sanitizers see all of it.
// The kernel's own files are included ahead of this one, so that NCCL's headers are compiled only once.

#include <array>
#include <numeric>
#include <random>
#include <thread>

#include "check.h"

// Each function's id is its row.
#define ROWS_4(from) from, from + 1, from + 2, from + 3
#define ROWS_16(from) ROWS_4(from), ROWS_4(from + 4), ROWS_4(from + 8), ROWS_4(from + 12)
#define ROWS_64(from) ROWS_16(from), ROWS_16(from + 16), ROWS_16(from + 32), ROWS_16(from + 48)
#define ROWS_256(from) ROWS_64(from), ROWS_64(from + 64), ROWS_64(from + 128), ROWS_64(from + 192)
#define ROWS_1024(from) ROWS_256(from), ROWS_256(from + 256), ROWS_256(from + 512), ROWS_256(from + 768)
const int ncclDevFuncRowToId[] = {ROWS_1024(0), ROWS_1024(1024), ROWS_1024(2048)};
const char *ncclProtoStr[] = {"LL", "LL128", "Simple"};

void ncclDebugLog(ncclDebugLogLevel, unsigned long, const char *, int, const char *, ...) {}
const char *cudaGetErrorString(cudaError_t) { return ""; }

namespace test {

constexpr int RANKS = 3, SLOT_BYTES = 1024, CHUNK_BYTES = 512;
using Bytes = std::vector<char>;
using Numbers = std::vector<uint32_t>;
using OfEachRank = std::array<Numbers, RANKS>;

std::mt19937 chance;
uint32_t abort_flag;

struct Wire {
    uint64_t head = 0, tail = 0;
    Bytes simple = Bytes(NCCL_STEPS * SLOT_BYTES), low_latency = Bytes(NCCL_STEPS * SLOT_BYTES);
} wires[RANKS][RANKS][NCCL_MAX_CONNS];

struct Rank {
    ncclKernelComm comm;
    ncclDevChannel channel;
    ncclDevChannelPeer peers[RANKS], *peer_list[RANKS];
    int ring[RANKS];
} ranks[RANKS];

void connect(Wire &wire, Connection &end) {
    end.head = &wire.head;
    end.tail = &wire.tail;
    end.buffs[NCCL_PROTO_SIMPLE] = wire.simple.data();
    end.buffs[NCCL_PROTO_LL] = wire.low_latency.data();
    end.stepSize = SLOT_BYTES;
    wire.head = wire.tail = end.step = NCCL_LL_CLEAN_MASK - 64;  // LL soon has to clean its flags.
}

void connect_all() {
    for (int at = 0; at < RANKS; at++) {
        Rank &rank = ranks[at];
        rank.comm.rank = at;
        rank.comm.nRanks = RANKS;
        rank.comm.abortFlag = &abort_flag;
        rank.comm.channels = &rank.channel;
        std::fill_n(rank.comm.buffSizes, NCCL_NUM_PROTOCOLS, NCCL_STEPS * SLOT_BYTES);
        rank.channel.peers = rank.peer_list;
        rank.channel.ring = {(at + RANKS - 1) % RANKS, (at + 1) % RANKS, rank.ring, nullptr, at};
        rank.channel.tree = at ? ncclTree{2, 0, {-1, -1, -1}} : ncclTree{2, -1, {1, 2, -1}};
        for (int peer = 0; peer < RANKS; peer++) {
            rank.ring[peer] = (at + peer) % RANKS;
            rank.peer_list[peer] = &rank.peers[peer];
            for (int use = 0; use < NCCL_MAX_CONNS; use++) {
                connect(wires[at][peer][use], rank.peers[peer].send[use]);
                connect(wires[peer][at][use], rank.peers[peer].recv[use]);
            }
        }
    }
}

// The work goes into a ring buffer, round whose end it wraps.
template <typename Work>
void launch(int rank, ncclDevWorkType type, int function, const std::vector<Work> &works) {
    Bytes fifo(512);
    struct {
        ncclDevKernelArgs arguments;
        ncclDevWorkBatch batch;
    } packed = {{&ranks[rank].comm, 1, ncclDevWorkStorageTypeFifo, 511, fifo.data()}, {}};
    packed.batch.workType = type;
    packed.batch.funcId = function;
    packed.batch.offsetBase = 496;
    packed.batch.offsetBitset = (1 << works.size()) - 1;
    for (size_t at = 0; at < works.size() * sizeof(Work); at++)
        fifo[(496 + at) % 512] = reinterpret_cast<const char *>(works.data())[at];
    COLLECTIVE_KERNEL.run(&packed);
}

void on_every_rank(const std::function<void(int)> &run) {
    std::vector<std::thread> threads;
    for (int rank = 0; rank < RANKS; rank++) threads.emplace_back(run, rank);
    for (std::thread &thread : threads) thread.join();
}

OfEachRank random_numbers(size_t count) {
    OfEachRank all;
    for (Numbers &numbers : all) {
        numbers = Numbers(count);
        std::generate(numbers.begin(), numbers.end(), std::ref(chance));
    }
    return all;
}

// The count of a collective that only copies is in bytes. Rank 1 is the root.
void collective(int rank, Function function, void *input, void *output, size_t count, uint64_t argument = 0) {
    ncclDevWorkColl work = {};
    work.root = 1;
    work.sendbuff = input;
    work.recvbuff = output;
    work.redOpArg = argument;
    work.cbd.countLo = count;
    work.cbd.chunkGrainsLo = CHUNK_BYTES / ncclProtoGrainSize(function.protocol);
    int id =
        ncclDevFuncId(function.collective, function.operation, function.type, function.algorithm, function.protocol);
    launch(rank, ncclDevWorkTypeColl, id, std::vector{work});
}

void collectives_give_the_right_values(int protocol, size_t count) {
    OfEachRank terms = random_numbers(RANKS * count);
    Numbers total(RANKS * count), joined;
    for (const Numbers &term : terms) {
        std::transform(term.begin(), term.end(), total.begin(), total.begin(), std::plus());
        joined.insert(joined.end(), term.begin(), term.begin() + count);
    }
    on_every_rank([&](int rank) {
        auto result = [&](ncclFunc_t which, size_t given, size_t wanted, int algorithm = NCCL_ALGO_RING) {
            Numbers output(wanted);
            collective(rank, {which, ncclDevSum, ncclUint32, algorithm, protocol}, terms[rank].data(), output.data(),
                       given);
            return output;
        };
        CHECK(result(ncclFuncAllReduce, total.size(), total.size()) == total);
        CHECK(result(ncclFuncAllReduce, total.size(), total.size(), NCCL_ALGO_TREE) == total);
        CHECK(result(ncclFuncReduce, total.size(), rank == 1 ? total.size() : 0) == (rank == 1 ? total : Numbers()));
        CHECK(result(ncclFuncBroadcast, 4 * total.size(), total.size()) == terms[1]);
        CHECK(result(ncclFuncAllGather, 4 * count, joined.size()) == joined);
        auto own = total.begin() + rank * count;
        CHECK(result(ncclFuncReduceScatter, count, count) == Numbers(own, own + count));
    });
}

// The sizes are odd ones, in bytes.
void uneven_gathers_and_transfers_arrive(int protocol, size_t bytes) {
    std::array<Bytes, RANKS> messages;
    for (int rank = 0; rank < RANKS; rank++) messages[rank] = Bytes(bytes * rank, char(chance()));
    on_every_rank([&](int rank) {
        std::array<Bytes, RANKS> gathered, received;
        std::vector<ncclDevWorkBcast> broadcasts;
        std::vector<ncclDevWorkP2p> transfers;
        for (int peer = 0; peer < RANKS; peer++) {
            size_t size = messages[peer].size();
            gathered[peer] = received[peer] = Bytes(size);
            broadcasts.push_back(
                {(rank + RANKS - peer) % RANKS, CHUNK_BYTES, messages[rank].data(), gathered[peer].data(), size});
            ncclDevWorkP2p work = {
                messages[rank].data(), received[peer].data(), messages[rank].size(), size, peer, peer};
            work.nP2pChannels = work.nSendChannels = work.nRecvChannels = 1;
            work.sendChunkSize_u32fp8 = work.recvChunkSize_u32fp8 = u32fp8Encode(CHUNK_BYTES);
            work.sendProtoLL = work.recvProtoLL = protocol == NCCL_PROTO_LL;
            transfers.push_back(work);
        }
        launch(rank, ncclDevWorkTypeBcast, ncclDevFuncId(ncclFuncAllGatherV, 0, 0, NCCL_ALGO_RING, protocol),
               broadcasts);
        launch(rank, ncclDevWorkTypeP2p, 0, transfers);
        CHECK(gathered == messages && received == messages);
    });
}

// Arbitrary bits overflow every type and hold NaNs. The buffers are not aligned.
void ranks_agree_on_any_reduction(ncclDataType_t type, ncclDevRedOp_t operation) {
    if (operation == ncclDevSumPostDiv && type > ncclUint64) return;
    size_t count = 64, bytes = count * ncclTypeSize(type);
    OfEachRank terms = random_numbers(bytes / 4 + 1);
    std::array<Bytes, RANKS> totals;
    on_every_rank([&](int rank) {
        totals[rank] = Bytes(1 + bytes);
        collective(rank, {ncclFuncAllReduce, operation, type, NCCL_ALGO_RING, NCCL_PROTO_SIMPLE},
                   reinterpret_cast<char *>(terms[rank].data()) + 1, totals[rank].data() + 1, count, RANKS << 1 | 1);
    });
    CHECK(totals[0] == totals[1] && totals[0] == totals[2] && totals[0] != Bytes(1 + bytes));
}

void a_lone_rank_scales_its_term() {
    float term = 3, factor = 0.5, result = 0;
    ncclDevRedOpFull scaled = {ncclDevPreMulSum, ncclSum, true, reinterpret_cast<uint64_t>(&factor)};
    ncclLaunchOneRank(&result, &term, 1, scaled, ncclFloat32, cudaStreamLegacy);
    cudaStreamSynchronize(cudaStreamLegacy);
    CHECK(result == 1.5);
}

// NCCL's threads spin on sockets that never block.
void a_thread_rests_until_its_socket_is_ready() {
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    char word = 0;
    for (int attempt = 0; attempt < 3; attempt++) CHECK(__wrap_recv(ends[0], &word, 1, 0) == -1 && errno == EAGAIN);
    std::thread sender([&] { CHECK(__wrap_send(ends[1], "x", 1, 0) == 1); });
    while (__wrap_recv(ends[0], &word, 1, 0) < 0) CHECK(errno == EAGAIN);
    sender.join();
    CHECK(word == 'x');
}

// NCCL's host code sets the flag in this way.
void zeroing_clears_its_bytes_and_no_others(int sharing, bool was_written) {
    constexpr size_t BYTES = 1 << 20, FROM = 100, TO = BYTES - 5000;
    auto *memory = static_cast<char *>(mmap(nullptr, BYTES, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0));
    memory[FROM - 1] = memory[FROM] = memory[TO - 1] = memory[TO] = 1;
    if (was_written) memory[BYTES / 2] = 1;
    CHECK(__wrap_memset(memory + FROM, 0, TO - FROM) == memory + FROM);
    CHECK(memory[FROM - 1] == 1 && memory[TO] == 1);
    CHECK(std::count(memory + FROM, memory + TO, 0) == TO - FROM);
    munmap(memory, BYTES);
}

void an_abort_ends_the_wait() {
    uint32_t value = 0;
    Function all_reduce = {ncclFuncAllReduce, ncclDevSum, ncclUint32, NCCL_ALGO_RING, NCCL_PROTO_SIMPLE};
    std::thread alone([&] { collective(0, all_reduce, &value, &value, 1); });
    __atomic_store_n(&abort_flag, 1, __ATOMIC_RELEASE);
    alone.join();
}

}  // namespace test

int main() {
    test::connect_all();
    for (size_t count : {1, 3, 127, 128, 129, 2501})
        for (int protocol : {NCCL_PROTO_LL, NCCL_PROTO_SIMPLE}) {
            test::collectives_give_the_right_values(protocol, count);
            test::uneven_gathers_and_transfers_arrive(protocol, count);
        }
    for (int type = 0; type < ncclNumTypes; type++)
        for (int operation = 0; operation < ncclNumDevRedOps; operation++)
            test::ranks_agree_on_any_reduction(ncclDataType_t(type), ncclDevRedOp_t(operation));
    test::a_lone_rank_scales_its_term();
    test::a_thread_rests_until_its_socket_is_ready();
    for (int sharing : {MAP_PRIVATE, MAP_SHARED})
        for (bool was_written : {false, true}) test::zeroing_clears_its_bytes_and_no_others(sharing, was_written);
    test::an_abort_ends_the_wait();
    puts("passed");
}
