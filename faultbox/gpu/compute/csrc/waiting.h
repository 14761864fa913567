// The ops for which the host must wait for a GPU, because it needs values from it. No graph can hold one.
#pragma once

#include "values.h"

inline bool is_mask(const Tensor &index) { return index.element_size() == 1; }

inline bool any_tensor(const IValue &value, bool (*fits)(const Tensor &)) {
    bool found = false;
    each_tensor(value, [&](const Tensor &tensor) { found |= fits(tensor); });
    return found;
}

inline bool is_repeat_of_given_size(const c10::OperatorHandle &op, const Values &arguments) {
    return op.schema().name() == "aten::repeat_interleave" && arguments.size() == 2 && arguments[1].isInt();
}

inline bool needs_values(const c10::OperatorHandle &op, const Values &arguments) {
    for (const c10::Argument &result : op.schema().returns()) {
        const c10::TypePtr &type = result.type();
        if (type->kind() != c10::TensorType::Kind && type->str().find("Tensor") == std::string::npos) return true;
    }
    if (op.schema().name() == "aten::index") return any_tensor(arguments[1], is_mask);
    if (is_repeat_of_given_size(op, arguments)) return false;
    return op.hasTag(at::Tag::data_dependent_output) || op.hasTag(at::Tag::dynamic_output_shape);
}

// torch's CUDA kernels copy the host's indices with a blocking call, and turn a mask into indices unless all that it
// selects gets one number from the host. These ops can be queued here, but a GPU could not capture them.
inline bool waits_for_indices(const c10::OperatorHandle &op, const Values &arguments) {
    bool puts = op.schema().name() == "aten::_index_put_impl_";
    if (!puts && op.schema().name() != "aten::index") return false;
    if (puts && any_tensor(arguments[1], is_mask)) {
        const Tensor &value = arguments[2].toTensor();
        if (arguments[3].toBool() || !value.is_cpu() || value.numel() != 1) return true;
    }
    return any_tensor(arguments[1], [](const Tensor &index) { return index.is_cpu(); });
}
