/* Brackets our own queries and destructions. Unless the thread's capture mode is relaxed, such a
 * call spoils a capture that the program has under way on any thread. */
#pragma once

#include "shim/state/bypass.h"
#include "shim/state/driver.h"

struct capture_mode {
    CUstreamCaptureMode before;
    bool is_relaxed;
};

/* Returns false if no such call may be made. */
static inline bool capture_mode_relax(struct capture_mode *mode)
{
    mode->before = CU_STREAM_CAPTURE_MODE_RELAXED;
    mode->is_relaxed = driver.cuThreadExchangeStreamCaptureMode(&mode->before) == CUDA_SUCCESS;
    return mode->is_relaxed || !bypass_is_capturing();
}

static inline void capture_mode_restore(struct capture_mode *mode)
{
    if (mode->is_relaxed)
        driver.cuThreadExchangeStreamCaptureMode(&mode->before);
}
