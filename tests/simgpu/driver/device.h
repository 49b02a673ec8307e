// The simulated device: its limits and attributes.
#pragma once

#include "../ptx/ptx.h"
#include "session.h"

#define DEVICE_MEMORY ((size_t)8 << 30)

enum {
    MULTIPROCESSORS = 4,
    WARP_SIZE = 32,
    MAX_BLOCK_THREADS = 1024,
    MAX_BLOCK_Z = 64,
    MAX_GRID_YZ = 65535,
    MULTIPROCESSOR_SHARED = 100 << 10,
    RESERVED_SHARED = 1 << 10,
    DEFAULT_SHARED = 48 << 10,
    MAX_SHARED = MULTIPROCESSOR_SHARED - RESERVED_SHARED,
    GREATEST_PRIORITY = -5,
};

static inline CUresult device_check(CUdevice device) {
    return device >= 0 && device < session.devices ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}
