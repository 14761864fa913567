// Everything that NCCL's host code expects of its device code.

#include "kernel.h"

#include <cuda.h>

#include <algorithm>
#include <cstring>
#include <functional>

#include "checks.h"
#include "rest.h"
#include "work_list.h"

namespace {

// What one block of a GPU's grid would run: the stages of one channel.
class Block {
  public:
    explicit Block(std::vector<Stage> stages) : stages_(std::move(stages)) {}

    // Returns whether anything moved.
    bool advance() {
        if (is_between_stages()) {
            if (is_done()) return false;
            lanes_ = stages_[next_stage_++]();
            return true;
        }
        bool moved = false;
        for (Lane &lane : lanes_) moved |= lane.advance();
        return moved;
    }

    bool is_done() const { return next_stage_ == stages_.size() && is_between_stages(); }

  private:
    bool is_between_stages() const { return std::all_of(lanes_.begin(), lanes_.end(), std::mem_fn(&Lane::is_done)); }

    std::vector<Stage> stages_;
    size_t next_stage_ = 0;
    Lanes lanes_;
};

// As on a GPU, only the peers or an abort can end a kernel. It has no timeout.
void run_collectives(const void *launch_arguments) {
    const auto &arguments = *static_cast<const ncclDevKernelArgs *>(launch_arguments);
    const ncclKernelComm &comm = *arguments.comm;
    std::vector<Block> blocks;
    for (int id = 0; id < MAXCHANNELS; id++)
        if (arguments.channelMask >> id & 1)
            blocks.emplace_back(read_stages(arguments, {comm, comm.channels[id], id}, int(blocks.size())));

    auto is_aborted = [&] { return __atomic_load_n(comm.abortFlag, __ATOMIC_ACQUIRE); };
    while (!is_aborted() && !std::all_of(blocks.begin(), blocks.end(), std::mem_fn(&Block::is_done))) {
        bool moved = false;
        for (Block &block : blocks) moved |= block.advance();
        if (moved)
            note_progress();
        else
            rest();
    }
}

void refuse_symmetric(const void *) { stop("NCCL's kernels for symmetric memory are not implemented"); }

// With one rank there is nothing to exchange, but its term may have to be scaled.
struct LoneReduction {
    void *output;
    const void *input;
    size_t count;
    ncclDevRedOpFull operation;
    ncclDataType_t type;
};

void run_lone_reduction(const void *arguments) {
    const auto *lone = static_cast<const LoneReduction *>(arguments);
    const ncclDevRedOpFull &operation = lone->operation;
    Reduction reduction = Reduction::of(operation.op, lone->type, operation.scalarArg, operation.scalarArgIsPtr);
    size_t bytes = lone->count * reduction.element_bytes();
    memmove(lone->output, lone->input, bytes);
    reduction.prepare(static_cast<char *>(lone->output), bytes);
}

const HostKernel LONE_KERNEL = {HOST_KERNEL_MARK, run_lone_reduction};

}  // namespace

const HostKernel COLLECTIVE_KERNEL = {HOST_KERNEL_MARK, run_collectives};
const HostKernel SYMMETRIC_KERNEL = {HOST_KERNEL_MARK, refuse_symmetric};

ncclResult_t ncclLaunchOneRank(void *output, const void *input, size_t count, ncclDevRedOpFull operation,
                               ncclDataType_t type, cudaStream_t stream) {
    // A launch keeps its own copy of the arguments, which a graph needs for every replay.
    LoneReduction lone{output, input, count, operation, type};
    size_t bytes = sizeof lone;
    void *packed[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &lone, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};
    CUlaunchConfig config{};
    config.hStream = stream;
    cudaFunction_t function;
    CUDACHECK(cudaGetFuncBySymbol(&function, &LONE_KERNEL));
    return cuLaunchKernelEx(&config, function, nullptr, packed) == CUDA_SUCCESS ? ncclSuccess : ncclUnhandledCudaError;
}

ncclResult_t ncclGinResetSignalsAndCounters(ncclComm *, const ncclDevComm_t *) {
    stop("NCCL's GPU-initiated networking is not implemented");
}
