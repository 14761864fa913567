// A CPU kernel draws from a CPU generator. Each call gets one of its own, made from the CUDA generator's state.
// So seeding repeats a run, restoring the state repeats a dropout mask, and the host's own numbers are untouched.
#pragma once

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <ATen/cuda/CUDAGeneratorImpl.h>

#include "values.h"

inline uint64_t scrambled(uint64_t bits) {  // SplitMix64's last step: the CPU's generator keeps only 32 bits.
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

// An op's share of a CUDA generator's numbers.
class Draw {
  public:
    // None if the op takes no generator. Otherwise the argument becomes a CPU generator.
    static std::optional<Draw> replace_generator(const c10::FunctionSchema &schema, Values &arguments,
                                                 c10::Device device) {
        for (size_t at = 0; at < arguments.size(); at++) {
            if (schema.arguments()[at].name() != "generator") continue;
            Draw draw(at, reserve(arguments[at], device));
            arguments[at] = draw.state_.captured_ ? at::detail::createCPUGenerator() : draw.generator();
            return draw;
        }
        return std::nullopt;
    }

    // For each run of an op that was left on a stream.
    void renew(Values &arguments) const { arguments[at_] = generator(); }

  private:
    Draw(size_t at, at::PhiloxCudaState state) : at_(at), state_(state) {}

    static at::PhiloxCudaState reserve(const IValue &given, c10::Device device) {
        at::Generator on_gpu = given.isGenerator() ? given.toGenerator() : at::globalContext().defaultGenerator(device);
        TORCH_CHECK(on_gpu.device().is_cuda(), "Expected a 'cuda' device type for generator but found '",
                    on_gpu.device().type(), "'");
        std::lock_guard locked(on_gpu.mutex());
        return on_gpu.get<at::CUDAGeneratorImpl>()->philox_cuda_state(4);  // torch accepts only multiples of four.
    }

    // For a graph, torch puts the state in the GPU's memory before each replay.
    at::Generator generator() const {
        uint64_t seed = state_.captured_ ? *state_.seed_.ptr : state_.seed_.val;
        uint64_t offset = state_.captured_ ? *state_.offset_.ptr + state_.offset_intragraph_ : state_.offset_.val;
        return at::detail::createCPUGenerator(scrambled(scrambled(seed) + offset + 1));
    }

    size_t at_;
    at::PhiloxCudaState state_;
};
