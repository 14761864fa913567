// Which GPU an op runs on. torch's own CUDA kernels refuse tensors that are elsewhere, and so must this one.
#pragma once

#include "values.h"

inline c10::Device device_of(const Values &arguments) {
    std::optional<c10::Device> device;
    for (const IValue &argument : arguments) {
        if (argument.isDevice() && argument.toDevice().is_cuda()) return argument.toDevice();
        each_tensor(argument, [&](const Tensor &tensor) {
            if (!device && tensor.is_cuda()) device = tensor.device();
        });
    }
    return device.value_or(c10::kCUDA);
}

// Indexing takes its list of indices from the host, sequences their lengths, and a `_foreach` op its packed scalars.
inline bool may_be_anywhere(const c10::Argument &argument, const IValue &value) {
    const std::string &name = argument.name();
    return (name == "indices" && value.isList()) || name.ends_with("lengths") || name == "batch_sizes" ||
           name == "scalars";
}

// For these, torch's CUDA kernel falls back on one op for each place in the lists, and each of those has its checks.
inline bool is_foreach_across_devices(const c10::FunctionSchema &schema, const Values &arguments, c10::Device device) {
    if (!schema.name().starts_with("aten::_foreach")) return false;
    bool is_mixed = false;
    for (const IValue &argument : arguments)
        if (argument.isTensorList())
            each_tensor(argument, [&](const Tensor &tensor) { is_mixed |= tensor.device() != device; });
    return is_mixed;
}

// Only reading has this check. To write, torch moves the indices to where they are needed.
inline void check_indices(const c10::FunctionSchema &schema, const Values &arguments) {
    if (schema.name() != "aten::index") return;
    c10::Device indexed = arguments[0].toTensor().device();
    each_tensor(arguments[1], [&](const Tensor &index) {
        TORCH_CHECK(index.is_cpu() || index.device() == indexed,
                    "indices should be either on cpu or on the same device as the indexed tensor (", indexed, ")");
    });
}

// Returns whether the GPU writes nothing but its own memory, and reads no other GPU's.
inline bool check_placement(const c10::FunctionSchema &schema, const Values &arguments, c10::Device device) {
    check_indices(schema, arguments);
    bool is_self_contained = true;
    for (size_t at = 0; at < arguments.size(); at++) {
        const c10::Argument &argument = schema.arguments()[at];
        each_tensor(arguments[at], [&](const Tensor &tensor) {
            if (tensor.device() == device) return;
            bool is_read_from_host = tensor.is_cpu() && !is_written(argument);
            is_self_contained &= is_read_from_host;
            TORCH_CHECK((is_read_from_host && tensor.dim() == 0) || may_be_anywhere(argument, arguments[at]),
                        "Expected all tensors to be on the same device, but found at least two devices, ", device,
                        " and ", tensor.device(), "!");
        });
    }
    return is_self_contained;
}
