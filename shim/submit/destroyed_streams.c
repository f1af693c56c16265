#include "shim/submit/destroyed_streams.h"

#include <stdlib.h>

#include "shim/state/bypass.h"
#include "shim/state/driver.h"
#include "shim/submit/submit_lock.h"
#include "util/table.h"

struct leftover {
    CUcontext context;
    CUevent end;
    struct leftover *next;
};

static struct leftover *leftovers;

/* Returns the link to the next one. */
static struct leftover **drop_if(bool is_over, struct leftover **link)
{
    struct leftover *leftover = *link;

    if (!is_over)
        return &leftover->next;
    *link = leftover->next;
    free(leftover);
    return link;
}

static bool reap(const struct leftover *leftover)
{
    if (submit_lock_bind(leftover->context) != CUDA_SUCCESS ||
        driver.cuEventQuery(leftover->end) != CUDA_SUCCESS)
        return false;
    driver.cuEventDestroy(leftover->end);
    return true;
}

bool destroyed_streams_are_done(void)
{
    for (struct leftover **link = &leftovers; *link;)
        link = drop_if(reap(*link), link);
    return !leftovers;
}

static bool is_capturing(CUstream stream)
{
    CUstreamCaptureStatus status;

    return bypass_is_capturing() && (driver.cuStreamIsCapturing(stream, &status) != CUDA_SUCCESS ||
                                     status != CU_STREAM_CAPTURE_STATUS_NONE);
}

/* Holding stops when a green context appears, and another thread may have that one current. */
static bool may_bind(CUcontext context)
{
    return bypass_reason() != REASON_DISABLED || context == driver_current_context();
}

CUevent destroyed_streams_mark_end(CUstream stream, CUcontext *context)
{
    CUevent end;

    if (is_capturing(stream) || driver.cuStreamGetCtx(stream, context) != CUDA_SUCCESS ||
        !may_bind(*context) || submit_lock_bind(*context) != CUDA_SUCCESS ||
        driver.cuEventCreate(&end, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
        return NULL;
    if (driver.cuEventRecord(end, stream) == CUDA_SUCCESS)
        return end;
    driver.cuEventDestroy(end);
    return NULL;
}

bool destroyed_streams_note(CUstream stream)
{
    /* A query would spoil the program's capture. */
    if (!bypass_is_capturing()) {
        if (driver.cuStreamQuery(stream) == CUDA_SUCCESS)
            return true;
        destroyed_streams_are_done();
    }

    struct leftover *leftover = malloc(sizeof *leftover);

    if (!leftover || !(leftover->end = destroyed_streams_mark_end(stream, &leftover->context))) {
        free(leftover);
        return false;
    }
    LL_PREPEND(leftovers, leftover);
    return true;
}

void destroyed_streams_forget(CUcontext context)
{
    for (struct leftover **link = &leftovers; *link;)
        link = drop_if((*link)->context == context, link);
}
