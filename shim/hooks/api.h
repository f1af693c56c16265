/* What a wrapper needs to know: the real function behind it, and whether to intercept the call. */
#pragma once

#include <cuda.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "shim/hooks/api_rows.h"
#include "shim/hooks/libraries/recording.h"
#include "shim/hooks/process.h"
#include "util/inlining.h"

#define EXPORT __attribute__((visibility("default")))

/* What a wrapper returns when no driver has its function. */
#define API_MISSING CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND

api_function api_resolve(struct api *api);

static inline api_function api_real(struct api *api)
{
    /* Acquire: pairs with api_resolve(), and with unknown_wrap(), which fills the row first. */
    api_function real = atomic_load_explicit(&api->real, memory_order_acquire);

    return LIKELY(real) ? real : api_resolve(api);
}

static inline bool api_intercepts(const struct api *api)
{
    enum role role = process_role();

    if (UNLIKELY(recording_thread && role == ROLE_ACTIVE))
        recording_note_call(api);
    return LIKELY(role == ROLE_ACTIVE) ||
           (role == ROLE_COUNTING && (api->class == API_COUNTS || api->class == API_WAIT)) ||
           (role != ROLE_ASIDE && api->class == API_ENTRY);
}

/* Stream 0 means a different stream in a per-thread variant. The result is never NULL. */
static inline CUstream api_stream(const struct api *api, CUstream stream)
{
    if (stream)
        return stream;
    return api->per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}
