#include "schedules.h"

#include <algorithm>

#include "collectives.h"
#include "stand_in.h"

namespace {

// Each peer has one pair of connections for collectives, and another for send and receive.
enum Traffic { COLLECTIVES = 0, POINT_TO_POINT = 1 };

using Ranks = std::vector<int>;

Lane make_lane(const Channel &channel, std::shared_ptr<const Protocol> protocol, const Ranks &from, const Ranks &to,
               Reduction reduction = {}, Traffic traffic = COLLECTIVES) {
    Lane::Connections sources, targets;
    for (int rank : from) sources.push_back(&channel.links.peers[rank]->recv[traffic]);
    for (int rank : to) targets.push_back(&channel.links.peers[rank]->send[traffic]);
    return Lane(std::move(protocol), sources, targets, reduction);
}

std::shared_ptr<const Protocol> make_protocol(const Channel &channel, bool is_ll, int chunk_steps = 1,
                                              int slice_steps = 1) {
    if (is_ll) return std::make_shared<LowLatency>(channel.comm);
    return std::make_shared<Simple>(channel.comm, chunk_steps, slice_steps);
}

int along_chain(bool is_first, bool is_last) { return (is_first ? LOCAL : RECEIVE) | (is_last ? LOCAL : SEND); }

struct Span {
    size_t offset, bytes;
};

// One channel's share of one collective. All sizes are in bytes.
class Collective {
  public:
    Collective(const Channel &channel, const Function &function, ncclDevWorkColl &work)
        : channel_(channel),
          ring_(channel.links.ring),
          ranks_(channel.comm.nRanks),
          root_(work.root),
          is_ll_(function.protocol == NCCL_PROTO_LL),
          reduction_(Reduction::of(function.operation, function.type, work.redOpArg, work.redOpArgIsPtr)),
          input_(static_cast<const char *>(work.sendbuff)),
          output_(static_cast<char *>(work.recvbuff)) {
        size_t width = reduction_.element_bytes(), count, offset, share, chunk;
        ncclCollCbdPart(&work, channel.id, function.protocol, int(width), &count, &offset, &share, &chunk);
        bytes_per_rank_ = count * width;
        share_ = {offset * width, share * width};
        chunk_bytes_ = chunk * width;
    }

    // A reduce-scatter and then an all-gather, on each stretch of one chunk for each rank.
    Lanes ring_all_reduce() const {
        Lane lane = ring_lane(ALLREDUCE_CHUNKSTEPS, ALLREDUCE_SLICESTEPS);
        for (Span stretch : cut_share(ranks_ * chunk_bytes_)) {
            size_t most = std::min(chunk_bytes_, alignUp(divUp(stretch.bytes, size_t(ranks_)), 16));
            auto chunk_of = [&](int place) {
                size_t offset = std::min((ring_.index + place) % ranks_ * most, stretch.bytes);
                return Span{stretch.offset + offset, std::min(most, stretch.bytes - offset)};
            };
            Span own = chunk_of(0);
            reduce_others(lane, chunk_of);
            lane.add(RECEIVE | SEND, input_ + own.offset, output_ + own.offset, own.bytes);
            gather_others(lane, chunk_of);
        }
        return {lane};
    }

    Lanes ring_reduce_scatter() const {
        Lane lane = ring_lane(REDUCESCATTER_CHUNKSTEPS, REDUCESCATTER_SLICESTEPS);
        for (Span chunk : cut_share(chunk_bytes_)) {
            reduce_others(lane, [&](int place) { return in_part_of(place, chunk); });
            lane.add(RECEIVE, input_ + in_part_of(0, chunk).offset, output_ + chunk.offset, chunk.bytes);
        }
        return {lane};
    }

    Lanes ring_all_gather() const {
        Lane lane = ring_lane(ALLGATHER_CHUNKSTEPS, ALLGATHER_SLICESTEPS);
        for (Span chunk : cut_share(chunk_bytes_)) {
            lane.add(SEND, input_ + chunk.offset, output_ + in_part_of(0, chunk).offset, chunk.bytes);
            gather_others(lane, [&](int place) { return in_part_of(place, chunk); });
        }
        return {lane};
    }

    // A chain that starts at the root.
    Lanes ring_broadcast() const {
        Lane lane = ring_lane(BROADCAST_CHUNKSTEPS, BROADCAST_SLICESTEPS);
        bool is_first = rank_at(0) == root_, is_last = rank_at(1) == root_;
        for (auto [offset, bytes] : cut_share(chunk_bytes_))
            lane.add(along_chain(is_first, is_last), is_first ? input_ + offset : nullptr, output_ + offset, bytes);
        return {lane};
    }

    // A chain that ends at the root.
    Lanes ring_reduce() const {
        Lane lane = ring_lane(REDUCE_CHUNKSTEPS, REDUCE_SLICESTEPS);
        bool is_first = rank_at(ranks_ - 1) == root_, is_last = rank_at(0) == root_;
        for (auto [offset, bytes] : cut_share(chunk_bytes_))
            lane.add(along_chain(is_first, is_last), input_ + offset, is_last ? output_ + offset : nullptr, bytes);
        return {lane};
    }

    // Sums go up the tree while totals come down it. The root turns them round.
    Lanes tree_all_reduce() const {
        const ncclTree &tree = channel_.links.tree;
        Ranks children(tree.down, std::find(tree.down, tree.down + NCCL_MAX_TREE_ARITY, -1));
        auto protocol = make_protocol(channel_, is_ll_);
        if (tree.up == -1) {
            Lane turn = make_lane(channel_, protocol, children, children, reduction_);
            for (auto [offset, bytes] : cut_share(chunk_bytes_))
                turn.add(RECEIVE | SEND, input_ + offset, output_ + offset, bytes);
            return {turn};
        }
        Lane up = make_lane(channel_, protocol, children, {tree.up}, reduction_);
        Lane down = make_lane(channel_, protocol, {tree.up}, children, reduction_);
        for (auto [offset, bytes] : cut_share(chunk_bytes_)) {
            up.add(RECEIVE | SEND, input_ + offset, nullptr, bytes);
            down.add(RECEIVE | SEND, nullptr, output_ + offset, bytes);
        }
        return {up, down};
    }

  private:
    Lane ring_lane(int chunk_steps, int slice_steps) const {
        auto protocol = make_protocol(channel_, is_ll_, chunk_steps, slice_steps);
        return make_lane(channel_, protocol, {ring_.prev}, {ring_.next}, reduction_);
    }

    std::vector<Span> cut_share(size_t most) const {
        std::vector<Span> spans;
        for (size_t done = 0; done < share_.bytes; done += most)
            spans.push_back({share_.offset + done, std::min(most, share_.bytes - done)});
        return spans;
    }

    // A place counts along the ring, from this rank at 0 to the one that sends to it at `ranks_ - 1`.
    int rank_at(int place) const { return ring_.userRanks[place]; }

    // In a buffer that has one part for each rank.
    Span in_part_of(int place, Span chunk) const {
        return {rank_at(place) * bytes_per_rank_ + chunk.offset, chunk.bytes};
    }

    // Adds this rank's term to each other rank's chunk, which travels round the ring and ends at its owner.
    template <typename ChunkOf>
    void reduce_others(Lane &lane, ChunkOf chunk_of) const {
        for (int place = ranks_ - 1; place > 0; place--) {
            Span chunk = chunk_of(place);
            lane.add(along_chain(place == ranks_ - 1, false), input_ + chunk.offset, nullptr, chunk.bytes);
        }
    }

    // Keeps each other rank's chunk, and passes it on unless the next rank is its owner.
    template <typename ChunkOf>
    void gather_others(Lane &lane, ChunkOf chunk_of) const {
        for (int place = ranks_ - 1; place > 0; place--) {
            Span chunk = chunk_of(place);
            lane.add(along_chain(false, place == 1), nullptr, output_ + chunk.offset, chunk.bytes);
        }
    }

    const Channel &channel_;
    const ncclRing &ring_;
    int ranks_, root_;
    bool is_ll_;
    Reduction reduction_;
    const char *input_;
    char *output_;
    size_t bytes_per_rank_, chunk_bytes_;
    Span share_;
};

// One direction of an `ncclDevWorkP2p`.
struct Transfer {
    Route route;
    int peer;
    void *buffer;
    size_t bytes;
    int channels;
    size_t chunk_bytes;
    bool is_ll;
};

void add_transfer(Lanes &lanes, const Channel &channel, const ncclDevWorkP2p &work, const Transfer &transfer) {
    int part = ncclP2pChannelToPart(work.nP2pChannels, work.channelBase, channel.id);
    if (part >= transfer.channels) return;
    size_t offset, end;
    ncclP2pPartBounds(transfer.channels, part, transfer.bytes, &offset, &end);
    char *buffer = static_cast<char *>(transfer.buffer);
    auto protocol = make_protocol(channel, transfer.is_ll);
    bool sends = transfer.route == SEND;

    if (transfer.peer == channel.comm.rank) {
        if (!sends) return;
        lanes.push_back(make_lane(channel, protocol, {}, {}));
        lanes.back().add(LOCAL, buffer + offset, static_cast<char *>(work.recvAddr) + offset, end - offset);
        return;
    }
    Ranks peer = {transfer.peer}, nobody;
    lanes.push_back(make_lane(channel, protocol, sends ? nobody : peer, sends ? peer : nobody, {}, POINT_TO_POINT));
    do {  // Even an empty message takes a step.
        size_t bytes = std::min(transfer.chunk_bytes, end - offset);
        lanes.back().add(transfer.route, sends ? buffer + offset : nullptr, sends ? nullptr : buffer + offset, bytes);
        offset += bytes;
    } while (offset < end);
}

}  // namespace

Lanes schedule_collective(const Channel &channel, const Function &function, ncclDevWorkColl work) {
    if (work.regUsed || work.netRegUsed) stop("NCCL's registered buffers are not implemented");
    Collective collective(channel, function, work);
    if (function.algorithm == NCCL_ALGO_TREE) return collective.tree_all_reduce();
    switch (function.collective) {
        case ncclFuncAllReduce: return collective.ring_all_reduce();
        case ncclFuncReduceScatter: return collective.ring_reduce_scatter();
        case ncclFuncAllGather: return collective.ring_all_gather();
        case ncclFuncBroadcast: return collective.ring_broadcast();
        case ncclFuncReduce: return collective.ring_reduce();
        default: stop("NCCL's collective %d is not implemented", function.collective);
    }
}

// An all-gather of uneven sizes is one broadcast from each rank. They take turns on the ring, a chunk at a time.
Lanes schedule_broadcasts(const Channel &channel, const Function &function, std::vector<ncclDevWorkBcast> works) {
    const ncclRing &ring = channel.links.ring;
    auto protocol = make_protocol(channel, function.protocol == NCCL_PROTO_LL);
    Lane lane = make_lane(channel, protocol, {ring.prev}, {ring.next});
    auto has_more = [](const ncclDevWorkBcast &work) { return work.bytes > 0; };
    while (std::any_of(works.begin(), works.end(), has_more)) {
        for (ncclDevWorkBcast &work : works) {
            if (!has_more(work)) continue;
            bool is_first = work.ringDepth == 0, is_last = work.ringDepth == channel.comm.nRanks - 1;
            size_t bytes = std::min<size_t>(work.bytes, work.chunkSize);
            const char *input = is_first ? static_cast<const char *>(work.sendbuff) + work.bytes_done : nullptr;
            char *output = static_cast<char *>(work.recvbuff) + work.bytes_done;
            lane.add(along_chain(is_first, is_last), input, output, bytes);
            work.bytes -= bytes;
            work.bytes_done += bytes;
        }
    }
    return {lane};
}

Lanes schedule_transfers(const Channel &channel, const std::vector<ncclDevWorkP2p> &works) {
    Lanes lanes;
    for (const ncclDevWorkP2p &work : works) {
        if (work.sendNetReg || work.recvNetReg || work.sendIpcReg || work.recvIpcReg)
            stop("NCCL's registered buffers are not implemented");
        add_transfer(lanes, channel, work,
                     {SEND, work.sendRank, work.sendAddr, work.sendBytes, work.nSendChannels,
                      u32fp8Decode(work.sendChunkSize_u32fp8), bool(work.sendProtoLL)});
        add_transfer(lanes, channel, work,
                     {RECEIVE, work.recvRank, work.recvAddr, work.recvBytes, work.nRecvChannels,
                      u32fp8Decode(work.recvChunkSize_u32fp8), bool(work.recvProtoLL)});
    }
    return lanes;
}
