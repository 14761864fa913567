// A simulated GPU's memory is the host's, so a `cuda` tensor can have a CPU twin over the very same bytes.
#pragma once

#include <ATen/ops/empty_strided.h>
#include <c10/core/CPUAllocator.h>

#include "values.h"

class Twins {
  public:
    // Real twins own nothing, as a GPU kernel's arguments do not. The others have bytes of their own.
    enum Kind { REAL, ZEROS, ONES };
    explicit Twins(Kind kind) : kind_(kind) {}

    // What was one tensor stays one, and so does what was one storage: kernels look for overlap.
    Tensor of(const Tensor &tensor) {
        if (!tensor.is_cuda()) return tensor;
        Tensor &twin = tensors_[tensor.unsafeGetTensorImpl()];
        if (twin.defined()) return twin;
        c10::DispatchKeySet keys(c10::DispatchKey::CPU);
        twin = at::detail::make_tensor<c10::TensorImpl>(storage_like(tensor.storage()), keys, tensor.dtype());
        twin.unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sizes(), tensor.strides(), tensor.storage_offset());
        if (kind_ == ONES) twin.fill_(1);
        twin._set_conj(tensor.is_conj());
        twin._set_neg(tensor.is_neg());
        return twin;
    }

    Values of(const Values &values) {
        Values twins;
        twins.reserve(values.size());
        for (const IValue &value : values) {
            if (value.isDevice())
                twins.emplace_back(c10::Device(c10::kCPU));
            else
                twins.push_back(with_tensors(value, [this](const Tensor &tensor) { return of(tensor); }));
        }
        return twins;
    }

    // Turn what the CPU made of these twins into the op's results. Only real twins give more than the shapes.
    Values adopt(const c10::FunctionSchema &schema, const Values &arguments, Values results, c10::Device device) {
        for (size_t at = 0; at < arguments.size(); at++)
            if (is_written(schema.arguments()[at]))
                each_tensor(arguments[at], [this](const Tensor &tensor) { follow_resize(tensor); });
        for (size_t at = 0; at < results.size(); at++) {
            const IValue *same = argument_returned(schema, arguments, at);
            results[at] =
                same ? *same : with_tensors(results[at], [&](const Tensor &made) { return moved(made, device); });
        }
        return results;
    }

  private:
    c10::Storage storage_like(const c10::Storage &original) {
        c10::Storage &storage = storages_[original.unsafeGetStorageImpl()];
        if (storage) return storage;
        c10::Allocator *allocator = c10::GetCPUAllocator();
        size_t bytes = original.nbytes();
        c10::DataPtr data =
            kind_ == REAL ? c10::DataPtr(original.data_ptr().get(), c10::kCPU) : allocator->allocate(bytes);
        if (kind_ != REAL && bytes) memset(data.get(), 0, bytes);
        return storage = c10::Storage(c10::Storage::use_byte_size_t(), bytes, std::move(data), allocator, true);
    }

    // A kernel may resize its `out`, and the twin then has other bytes.
    void follow_resize(const Tensor &tensor) {
        Tensor twin = of(tensor);
        if (twin.sizes() != tensor.sizes() || twin.strides() != tensor.strides())
            tensor.set_(tensor.storage(), tensor.storage_offset(), twin.sizes(), twin.strides());
        if (kind_ == REAL && tensor.numel() && twin.const_data_ptr() != tensor.const_data_ptr())
            Twins(REAL).of(tensor).copy_(twin);
    }

    Tensor moved(const Tensor &made, c10::Device device) const {
        if (made.layout() != c10::kStrided || made.is_quantized()) return made.to(device);
        Tensor dense = made.is_non_overlapping_and_dense() ? made : made.contiguous();
        Tensor result = at::empty_strided(dense.sizes(), dense.strides(), dense.options().device(device));
        if (kind_ != REAL || !dense.numel()) return result;
        if (dense.is_conj() || dense.is_neg())
            Twins(REAL).of(result).copy_(dense);
        else
            memcpy(result.mutable_data_ptr(), dense.const_data_ptr(), dense.nbytes());
        return result;
    }

    static const IValue *argument_returned(const c10::FunctionSchema &schema, const Values &arguments, size_t result) {
        const c10::AliasInfo *alias = schema.returns()[result].alias_info();
        for (size_t at = 0; alias && at < arguments.size(); at++)
            if (const c10::AliasInfo *other = schema.arguments()[at].alias_info(); other && *other == *alias)
                return &arguments[at];
        return nullptr;
    }

    Kind kind_;
    std::unordered_map<const void *, c10::Storage> storages_;
    std::unordered_map<const void *, Tensor> tensors_;
};
