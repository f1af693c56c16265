#include "shim/submit/destroyed_streams.h"

#include <stdlib.h>

#include "shim/locks.h"
#include "shim/state/bypass.h"
#include "shim/state/capture_mode.h"
#include "shim/state/context.h"
#include "shim/state/driver.h"
#include "util/table.h"

struct stream_end {
    CUcontext context;
    CUevent event;
    struct stream_end *next;
};

static struct mutex lock = MUTEX(LOCK_DESTROYED);
static struct stream_end *ends;

/* Returns the link to the next one. */
static struct stream_end **drop_if(bool is_over, struct stream_end **link)
{
    struct stream_end *mark = *link;

    if (!is_over)
        return &mark->next;
    *link = mark->next;
    free(mark);
    return link;
}

static bool reap(const struct stream_end *mark)
{
    if (context_bind(mark->context) != CUDA_SUCCESS ||
        driver.cuEventQuery(mark->event) != CUDA_SUCCESS)
        return false;
    driver.cuEventDestroy(mark->event);
    return true;
}

bool destroyed_streams_are_done(void)
{
    mutex_lock(&lock);
    for (struct stream_end **link = &ends; *link;)
        link = drop_if(reap(*link), link);

    bool are_done = !ends;

    mutex_unlock(&lock);
    return are_done;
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
        !may_bind(*context) || context_bind(*context) != CUDA_SUCCESS ||
        driver.cuEventCreate(&end, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
        return NULL;
    if (driver.cuEventRecord(end, stream) == CUDA_SUCCESS)
        return end;
    driver.cuEventDestroy(end);
    return NULL;
}

/* Marks that have passed are dropped on the way. */
static bool is_idle(CUstream stream)
{
    struct capture_mode mode;

    if (!capture_mode_relax(&mode))
        return false;

    bool answer = driver.cuStreamQuery(stream) == CUDA_SUCCESS;

    if (!answer)
        destroyed_streams_are_done();
    capture_mode_restore(&mode);
    return answer;
}

bool destroyed_streams_note(CUstream stream)
{
    /* A stream in a capture was noted when it came in, and has been given no work since. */
    if (is_capturing(stream) || is_idle(stream))
        return true;

    struct stream_end *mark = malloc(sizeof *mark);

    if (!mark || !(mark->event = destroyed_streams_mark_end(stream, &mark->context))) {
        free(mark);
        return false;
    }
    mutex_lock(&lock);
    LL_PREPEND(ends, mark);
    mutex_unlock(&lock);
    return true;
}

void destroyed_streams_forget(CUcontext context)
{
    mutex_lock(&lock);
    for (struct stream_end **link = &ends; *link;)
        link = drop_if((*link)->context == context, link);
    mutex_unlock(&lock);
}
