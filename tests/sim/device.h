/* Devices: their limits, which are an H100's, and their memory budgets. */
#pragma once

#include "tests/sim/sim.h"

enum {
    MULTIPROCESSORS = 132,
    THREADS_PER_MULTIPROCESSOR = 2048,
    MAX_BLOCK_THREADS = 1024,
    MAX_BLOCK_Z = 64,
    MAX_GRID_X = INT32_MAX,
    MAX_GRID_YZ = 65535,
    MAX_CLUSTER_BLOCKS = 8,
    DEFAULT_SHARED_BYTES = 48 * 1024,
    MAX_SHARED_BYTES = 227 * 1024,
};

#define REQUIRE_DEVICE(device) \
    REQUIRE((device) >= 0 && (device) < settings.devices, CUDA_ERROR_INVALID_DEVICE)

CUresult device_charge(CUdevice device, size_t bytes);
void device_refund(CUdevice device, size_t bytes);
