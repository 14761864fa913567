// One boxed kernel in place of all of aten's CUDA kernels. The headers are its parts: torch's own take so long to
// compile that there is only this one unit.

#include <ATen/ops/copy_native.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

#include <chrono>
#include <future>

#include "placement.h"
#include "queue.h"
#include "random.h"

namespace {

using namespace std::chrono_literals;

// Queueing costs a rehearsal, so an op first waits this long for its stream. Tests set zero, which queues every op.
std::chrono::milliseconds patience() {
    static const char *setting = getenv("SIMGPU_PATIENCE_MS");
    return setting ? std::chrono::milliseconds(std::stoi(setting)) : 200ms;
}

bool is_stuck(cudaStream_t stream) {
    if (patience() == 0ms) return true;
    if (cudaStreamQuery(stream) == cudaSuccess) return false;
    if (QueuedOp::any()) return true;
    auto *turn = new std::promise<void>;
    std::future<void> has_come = turn->get_future();
    cudaLaunchHostFunc(stream, [](void *own) { delete static_cast<std::promise<void> *>(own); }, turn);
    return has_come.wait_for(patience()) == std::future_status::timeout;  // A promise that is dropped wakes it too.
}

void synchronize_gpus_of(const Values &arguments) {
    for (const Tensor &tensor : tensors_in(arguments))
        if (tensor.is_cuda()) cudaStreamSynchronize(c10::cuda::getCurrentCUDAStream(tensor.device().index()));
}

void compute(const c10::OperatorHandle &op, Values *stack) {
    QueuedOp::raise_failure();
    const c10::FunctionSchema &schema = op.schema();
    Values arguments = torch::jit::pop(*stack, schema.arguments().size());
    BelowAutograd below;
    c10::cuda::CUDAStream stream = c10::cuda::getCurrentCUDAStream(device_of(arguments).index());
    c10::Device device = stream.device();
    c10::cuda::CUDAGuard selected(device);  // The default stream is that of the selected device.

    bool is_self_contained = check_placement(schema, arguments, device);
    move_generators_to_cpu(schema, arguments, device);
    std::optional<Values> results;
    if (is_self_contained && is_stuck(stream)) results = QueuedOp::enqueue(op, arguments, device, stream);
    if (!results) {
        cudaStreamSynchronize(stream);
        if (!is_self_contained) synchronize_gpus_of(arguments);
        QueuedOp::raise_failure();
        Twins twins(Twins::REAL);
        results = twins.adopt(schema, arguments, call_on_cpu(op, twins.of(arguments)), device);
    }
    stack->insert(stack->end(), std::make_move_iterator(results->begin()), std::make_move_iterator(results->end()));
}

// Between devices, torch's own code ends in cudaMemcpyAsync, and knows when the host must wait.
void copy(const c10::OperatorHandle &op, Values *stack) {
    c10::ArrayRef<IValue> arguments = torch::jit::last(*stack, 3);
    Tensor to = arguments[0].toTensor(), from = arguments[1].toTensor();
    if (to.device() == from.device()) return compute(op, stack);
    at::native::copy_(to, from, arguments[2].toBool());
    QueuedOp::raise_failure();
    torch::jit::drop(*stack, 2);
}

struct NoWarnings : c10::WarningHandler {
    void process(const c10::Warning &) override {}
};

}  // namespace

// `name` is such as "aten::add.Tensor".
extern "C" __attribute__((visibility("default"))) void simgpu_compute(const char *name) {
    static auto &library = *new torch::Library(torch::Library::IMPL, "aten", c10::DispatchKey::CUDA, __FILE__, 0);
    NoWarnings about_overriding;
    c10::WarningUtils::WarningHandlerGuard quiet(&about_overriding);
    if (std::string_view(name) == "aten::copy_")
        library.impl(name, torch::CppFunction::makeFromBoxedFunction<&copy>());
    else
        library.impl(name, torch::CppFunction::makeFromBoxedFunction<&compute>());
}
