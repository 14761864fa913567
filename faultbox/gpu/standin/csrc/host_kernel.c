// Work for the CPU that runs in stream order: host functions, and kernels such as the one that NCCL is built with.

#include "host_kernel.h"

#include <cuda.h>
#include <stddef.h>
#include <string.h>

#include "stop.h"
#include "stream.h"

typedef struct {
    cudaHostFn_t function;
    void *argument;
} Call;

typedef struct {
    const HostKernel *kernel;
    _Alignas(16) char arguments[4096];  // CUDA's own limit.
} Launch;

static void run_call(void *arguments) {
    Call *call = arguments;
    call->function(call->argument);
}

static void run_launch(void *arguments) {
    Launch *launch = arguments;
    launch->kernel->run(launch->arguments);
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *argument) {
    return stream_enqueue(stream, run_call, &(Call){function, argument}, sizeof(Call));
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t *function, const void *symbol) {
    if (memcmp(symbol, &(uint64_t){HOST_KERNEL_MARK}, sizeof(uint64_t)) != 0)
        stop("cudaGetFuncBySymbol is not implemented for a GPU's kernel");
    *function = (cudaFunction_t)symbol;
    return cudaSuccess;
}

// Only cudaGetFuncBySymbol gives out functions, so this one is a HostKernel.
CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters, void **extra) {
    Launch launch = {.kernel = (const HostKernel *)function};
    bool is_packed = extra && extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER && extra[2] == CU_LAUNCH_PARAM_BUFFER_SIZE;
    size_t bytes = is_packed ? *(size_t *)extra[3] : 0;
    if (!is_packed || bytes > sizeof launch.arguments) stop("cuLaunchKernelEx is not implemented for such arguments");
    memcpy(launch.arguments, extra[1], bytes);
    // The driver has the same numbers for its errors.
    return (CUresult)stream_enqueue(config->hStream, run_launch, &launch, offsetof(Launch, arguments) + bytes);
}
