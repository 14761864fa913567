#include "device.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>

#include "node.h"
#include "stop.h"

static _Thread_local int selected;
static _Thread_local cudaError_t last_error;
static atomic_bool in_use[MAX_GPUS];

// Enough of a Hopper card for torch to size its launches.
static const struct cudaDeviceProp PROPERTIES = {
    .name = "Simulated GPU",
    .major = CAPABILITY_MAJOR,
    .minor = CAPABILITY_MINOR,
    .pciDomainID = PCI_DOMAIN,
    .multiProcessorCount = 8,
    .warpSize = 32,
    .maxThreadsPerBlock = 1024,
    .maxThreadsPerMultiProcessor = 2048,
    .maxBlocksPerMultiProcessor = 32,
    .maxThreadsDim = {1024, 1024, 64},
    .maxGridSize = {INT_MAX, 65535, 65535},
    .sharedMemPerBlock = 48 << 10,
    .sharedMemPerBlockOptin = 227 << 10,
    .sharedMemPerMultiprocessor = 228 << 10,
    .regsPerBlock = 65536,
    .regsPerMultiprocessor = 65536,
    .unifiedAddressing = 1,
};

int device_selected(void) {
    in_use[selected] = true;
    return selected;
}

bool device_in_use(int ordinal) { return ordinal >= 0 && ordinal < MAX_GPUS && in_use[ordinal]; }

cudaError_t device_error(cudaError_t error) { return last_error = error; }

static cudaError_t check_ordinal(int ordinal) {
    int count = node_visible_gpu_count();
    if (count == 0) return device_error(cudaErrorNoDevice);
    if (ordinal < 0 || ordinal >= count) return device_error(cudaErrorInvalidDevice);
    return cudaSuccess;
}

cudaError_t cudaPeekAtLastError(void) { return last_error; }

cudaError_t cudaGetLastError(void) {
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

cudaError_t cudaRuntimeGetVersion(int *version) {
    *version = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version) { return cudaRuntimeGetVersion(version); }

cudaError_t cudaGetDeviceCount(int *count) {
    *count = node_visible_gpu_count();
    return check_ordinal(0);
}

cudaError_t cudaGetDevice(int *ordinal) {
    *ordinal = selected;
    return check_ordinal(selected);
}

cudaError_t cudaSetDevice(int ordinal) {
    if (check_ordinal(ordinal)) return last_error;
    selected = ordinal;
    in_use[ordinal] = true;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int ordinal) {
    if (check_ordinal(ordinal)) return last_error;
    *properties = PROPERTIES;
    properties->totalGlobalMem = node_gpu_memory_bytes();
    properties->pciBusID = 1 + node_physical_gpu(ordinal);
    properties->uuid.bytes[15] = (char)properties->pciBusID;
    return cudaSuccess;
}

cudaError_t cudaDeviceGetPCIBusId(char *text, int length, int ordinal) {
    if (check_ordinal(ordinal)) return last_error;
    (void)snprintf(text, length, "%04X:%02X:00.0", PCI_DOMAIN, 1 + node_physical_gpu(ordinal));
    return cudaSuccess;
}

static int attribute_value(enum cudaDeviceAttr attribute) {
    switch (attribute) {
        case cudaDevAttrComputeCapabilityMajor: return PROPERTIES.major;
        case cudaDevAttrComputeCapabilityMinor: return PROPERTIES.minor;
        case cudaDevAttrMultiProcessorCount: return PROPERTIES.multiProcessorCount;
        case cudaDevAttrWarpSize: return PROPERTIES.warpSize;
        case cudaDevAttrMaxThreadsPerBlock: return PROPERTIES.maxThreadsPerBlock;
        case cudaDevAttrMaxGridDimX: return PROPERTIES.maxGridSize[0];
        case cudaDevAttrMaxSharedMemoryPerBlock: return (int)PROPERTIES.sharedMemPerBlock;
        case cudaDevAttrMaxSharedMemoryPerBlockOptin: return (int)PROPERTIES.sharedMemPerBlockOptin;
        case cudaDevAttrGPUDirectRDMASupported: return false;
        default: stop("cudaDeviceGetAttribute is not implemented for attribute %d", attribute);
    }
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int ordinal) {
    *value = attribute_value(attribute);
    return check_ordinal(ordinal);
}

// Limits bound what kernels may use of a real GPU.
cudaError_t cudaDeviceSetLimit(enum cudaLimit limit, size_t value) { return cudaSuccess; }

cudaError_t cudaDeviceCanAccessPeer(int *can_access, int ordinal, int peer) {
    *can_access = false;
    return check_ordinal(ordinal) ? last_error : check_ordinal(peer);
}
