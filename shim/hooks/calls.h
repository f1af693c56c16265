/* What happens round a forwarded call, for the generated wrappers and the hooks alike. */
#pragma once

#include "shim/hooks/api.h"
#include "shim/submit/flush.h"

void calls_begin_on_stream(struct api *api, CUstream stream);
CUresult calls_end_on_stream(CUresult result);

/* A NULL stream stands for all of them. */
void calls_begin_wait(struct api *api, CUstream stream);
CUresult calls_end_wait(CUresult result);

/* Loading code may wait for a running kernel, and that kernel for held work. The arguments are
 * those of loaded_note(). */
void calls_begin_load(struct api *api, const void *owner, const char *name);

void calls_begin_alloc(struct api *api, CUstream stream);

/* For a call that outdates every graph, launch configuration and recording. */
void calls_begin_reset(struct api *api);

/* Whether the call failed for want of memory, and what we held may have made room. */
bool calls_should_retry(CUresult result);

/* `stream` is NULL unless the allocation is ordered on one. */
#define CALLS_ALLOCATE(result, api, stream, call) \
    do {                                          \
        calls_begin_alloc(api, stream);           \
        (result) = (call);                        \
    } while (calls_should_retry(result))
