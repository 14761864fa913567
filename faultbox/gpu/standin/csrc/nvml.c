// The NVML calls with which torch counts devices and words its out-of-memory error, and NCCL learns their topology.
// The library answers to the name libnvidia-ml.so.1 as well. torch's wheels bring no nvml.h, so the types follow the
// NVML API reference.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "device.h"
#include "node.h"

typedef enum { NVML_SUCCESS = 0, NVML_ERROR_NOT_SUPPORTED = 3, NVML_ERROR_NOT_FOUND = 6 } nvmlReturn_t;
typedef enum { NVML_P2P_STATUS_OK = 0, NVML_P2P_STATUS_NOT_SUPPORTED = 5 } nvmlGpuP2PStatus_t;

// A GPU's handle is its bus.
typedef uintptr_t nvmlDevice_t;

typedef struct {
    char busIdLegacy[16];
    unsigned domain, bus, device, pciDeviceId, pciSubSystemId;
    char busId[32];
} nvmlPciInfo_t;

nvmlReturn_t nvmlInit(void) { return NVML_SUCCESS; }
nvmlReturn_t nvmlInit_v2(void) { return NVML_SUCCESS; }
nvmlReturn_t nvmlShutdown(void) { return NVML_SUCCESS; }

const char *nvmlErrorString(nvmlReturn_t error) {
    return error == NVML_SUCCESS ? "Success" : error == NVML_ERROR_NOT_FOUND ? "Not Found" : "Not Supported";
}

// All of the node's GPUs, as with a real driver: torch applies CUDA_VISIBLE_DEVICES to this count itself.
nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) {
    *count = node_gpu_count();
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int *version) {
    *version = CUDART_VERSION;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t *device) {
    *device = index + 1;
    return index < (unsigned)node_gpu_count() ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId(const char *address, nvmlDevice_t *device) {
    char *colon;
    if (strtoul(address, &colon, 16) != PCI_DOMAIN || *colon != ':') return NVML_ERROR_NOT_FOUND;
    return nvmlDeviceGetHandleByIndex(strtoul(colon + 1, NULL, 16) - 1, device);
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *address, nvmlDevice_t *device) {
    return nvmlDeviceGetHandleByPciBusId(address, device);
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned *index) {
    *index = device - 1;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int *major, int *minor) {
    *major = CAPABILITY_MAJOR;
    *minor = CAPABILITY_MINOR;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t device, unsigned *count, void *processes) {
    *count = 0;
    return NVML_SUCCESS;
}

// A PCIe 5 card, of NVIDIA's make.

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *info) {
    *info = (nvmlPciInfo_t){.domain = PCI_DOMAIN, .bus = device, .pciDeviceId = 0x10de};
    (void)snprintf(info->busIdLegacy, sizeof info->busIdLegacy, "%04X:%02X:00.0", PCI_DOMAIN, (uint8_t)device);
    (void)snprintf(info->busId, sizeof info->busId, "%08X:%02X:00.0", PCI_DOMAIN, (uint8_t)device);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkGeneration(nvmlDevice_t device, unsigned *generation) {
    *generation = 5;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t device, unsigned *lanes) {
    *lanes = 16;
    return NVML_SUCCESS;
}

// What a card answers that has no peer access and no NVLink.

nvmlReturn_t nvmlDeviceGetP2PStatus(nvmlDevice_t device, nvmlDevice_t peer, int capability,
                                    nvmlGpuP2PStatus_t *status) {
    *status = device == peer ? NVML_P2P_STATUS_OK : NVML_P2P_STATUS_NOT_SUPPORTED;
    return NVML_SUCCESS;
}

#define NOT_SUPPORTED(call) \
    nvmlReturn_t call(nvmlDevice_t device, ...) { return NVML_ERROR_NOT_SUPPORTED; }

NOT_SUPPORTED(nvmlDeviceGetFieldValues)
NOT_SUPPORTED(nvmlDeviceGetGpuFabricInfoV)
NOT_SUPPORTED(nvmlDeviceGetNvLinkCapability)
NOT_SUPPORTED(nvmlDeviceGetNvLinkRemoteDeviceType)
NOT_SUPPORTED(nvmlDeviceGetNvLinkRemotePciInfo)
NOT_SUPPORTED(nvmlDeviceGetNvLinkRemotePciInfo_v2)
NOT_SUPPORTED(nvmlDeviceGetNvLinkState)
NOT_SUPPORTED(nvmlDeviceGetPlatformInfo)
