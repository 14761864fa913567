// A sticky error. Once a process has one, its streams run nothing more, and every call that launches work, waits for
// it or allocates for it returns that error. As with CUDA, only a new process gets a working GPU again.
#pragma once

#include <cuda_runtime_api.h>

// cudaSuccess while the context works. It takes no lock.
cudaError_t simgpu_context_error(void);

// The first error stays. Whoever waits for a stream wakes with it.
void simgpu_break_context(cudaError_t error);
