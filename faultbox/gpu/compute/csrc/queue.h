// Leave an op on a stream that is stuck, so that the host runs ahead of it as it does with a GPU.
#pragma once

#include <cuda_runtime_api.h>
#include <sysexits.h>
#include <unistd.h>

#include "cpu_call.h"
#include "twins.h"

class QueuedOp {
  public:
    // Whether any op waits in any stream. The job is then held up, and its next op need not wait to find that out.
    static bool any() { return count_ > 0; }

    // An op fails with the same exception whether it was queued or not. If it was, the next op or read raises it.
    static void raise_failure() {
        if (std::unique_ptr<std::exception_ptr> failure{failure_.exchange(nullptr)}) std::rethrow_exception(*failure);
    }

    // The results, whose values come later. None if the host must wait, as for `nonzero` it does with a GPU too.
    static std::optional<Values> enqueue(const c10::OperatorHandle &op, const Values &arguments, c10::Device device,
                                         cudaStream_t stream) {
        if (needs_values(op, arguments)) return std::nullopt;
        Twins blanks(Twins::BLANK), real(Twins::REAL);
        Values shapes;
        try {  // A rehearsal on zeros gives exactly the shapes and types that the kernel will.
            shapes = call_on_cpu(op, blanks.of(detached_from_host(arguments)));
        } catch (const c10::Error &) {
            return std::nullopt;  // The real call will show whether the zeros were to blame.
        }
        Values results = blanks.adopt(op.schema(), arguments, std::move(shapes), device);
        count_++;
        cudaLaunchHostFunc(stream, run, new QueuedOp(op, real.of(detached_from_host(arguments)), real.of(results)));
        return results;
    }

  private:
    QueuedOp(const c10::OperatorHandle &op, Values arguments, Values results)
        : op_(op), arguments_(std::move(arguments)), results_(std::move(results)) {}

    static bool needs_values(const c10::OperatorHandle &op, const Values &arguments) {
        for (const c10::Argument &result : op.schema().returns())
            if (result.type()->str().find("Tensor") == std::string::npos) return true;
        if (op.schema().name() != "aten::index")
            return op.hasTag(at::Tag::data_dependent_output) || op.hasTag(at::Tag::dynamic_output_shape);
        bool has_mask = false;
        each_tensor(arguments[1], [&](const Tensor &index) { has_mask |= index.element_size() == 1; });
        return has_mask;
    }

    // The host may change its own tensors once the op is launched.
    static Values detached_from_host(Values values) {
        for (IValue &value : values) {
            if (value.isGenerator()) value = value.toGenerator().clone();
            value = with_tensors(value, [](const Tensor &tensor) {
                return tensor.is_cuda() || tensor.unsafeGetTensorImpl()->is_wrapped_number() ? tensor : tensor.clone();
            });
        }
        return values;
    }

    static void run(void *self) {
        BelowAutograd below;
        std::unique_ptr<QueuedOp> queued(static_cast<QueuedOp *>(self));
        try {
            queued->deliver(tensors_in(call_on_cpu(queued->op_, queued->arguments_)));
        } catch (...) {
            queued->fail();
        }
        count_--;
    }

    void deliver(const std::vector<Tensor> &made) const {
        std::vector<Tensor> promised = tensors_in(results_);
        if (!std::ranges::equal(promised, made, {}, &Tensor::sizes, &Tensor::sizes)) {
            const char *name = op_.schema().name().c_str();
            dprintf(STDERR_FILENO, "\n%s %s cannot be queued, since its shapes turn on values\n", STOP_PREFIX, name);
            _exit(EX_SOFTWARE);
        }
        for (size_t at = 0; at < made.size(); at++)
            if (!promised[at].is_same(made[at])) promised[at].copy_(made[at]);
    }

    // What is queued behind it still runs, and must not send peers whatever the results' memory held before.
    void fail() const {
        if (!op_.schema().is_mutable())
            for (const Tensor &result : tensors_in(results_)) result.zero_();
        std::exception_ptr *none = nullptr, *failure = new std::exception_ptr(std::current_exception());
        if (!failure_.compare_exchange_strong(none, failure)) delete failure;
    }

    // A job that never touches its GPU again has failed all the same.
    __attribute__((destructor)) static void raise_at_exit() {
        try {
            raise_failure();
        } catch (const std::exception &error) {
            dprintf(STDERR_FILENO, "\nAn op failed after it was queued: %s\n", error.what());
            _exit(EXIT_FAILURE);
        }
    }

    static inline std::atomic<long> count_;
    static inline std::atomic<std::exception_ptr *> failure_;  // The first that has not been raised.
    c10::OperatorHandle op_;
    Values arguments_, results_;
};
