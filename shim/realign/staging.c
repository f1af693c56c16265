/* No block is ever freed, because a free waits for the device, and a running kernel may be waiting
 * for the program's next launch. They end with their context. Until then there are only as many as
 * streams that needed one at the same time, and the outgrown ones add up to less than the rest. */
#include "shim/realign/staging.h"

#include <stdlib.h>

#include "shim/locks.h"
#include "shim/state/driver.h"
#include "shim/state/registry.h"
#include "shim/state/streams.h"
#include "shim/submit/destroyed_streams.h"
#include "util/table.h"

struct staging {
    struct stream_key key; /* its stream is NULL once that has been destroyed */
    CUevent last_use;      /* by that stream */
    struct mutex in_use;   /* threads that share a stream must not interleave their copies */
    CUdeviceptr base;
    uint64_t size;
    struct staging *next;
};

static struct mutex lock = MUTEX(LOCK_STAGING);
static struct staging *stagings;

static struct staging *adopt_or_add(struct stream_key key)
{
    struct staging *staging;

    LL_FOREACH (stagings, staging) {
        if (staging->key.context == key.context && !staging->key.stream &&
            driver.cuEventQuery(staging->last_use) == CUDA_SUCCESS) {
            driver.cuEventDestroy(staging->last_use);
            staging->key = key;
            return staging;
        }
    }
    if ((staging = malloc(sizeof *staging))) {
        *staging = (struct staging){.key = key, .in_use = MUTEX(LOCK_STAGING_BLOCK)};
        LL_PREPEND(stagings, staging);
    }
    return staging;
}

static struct staging *find_or_add(struct stream_key key)
{
    struct staging *staging;

    mutex_lock(&lock);
    LL_FOREACH (stagings, staging)
        if (staging->key.context == key.context && staging->key.stream == key.stream)
            break;
    if (!staging)
        staging = adopt_or_add(key);
    mutex_unlock(&lock);
    return staging;
}

static bool grow(struct staging *staging, uint64_t bytes)
{
    uint64_t size = bytes > 2 * staging->size ? bytes : 2 * staging->size;
    CUdeviceptr base;

    if (driver.cuMemAlloc(&base, size) != CUDA_SUCCESS)
        return false;
    staging->base = base;
    staging->size = size;
    registry_note_alloc(base, size, ALLOCATION_DEVICE, staging->key.context);
    return true;
}

struct staging *staging_acquire(CUstream stream, uint64_t bytes, CUdeviceptr *base)
{
    struct staging *staging = find_or_add((struct stream_key){driver_current_context(), stream});

    if (!staging)
        return NULL;
    mutex_lock(&staging->in_use);
    if (staging->size < bytes && !grow(staging, bytes)) {
        staging_release(staging);
        return NULL;
    }
    *base = staging->base;
    return staging;
}

void staging_release(struct staging *staging)
{
    mutex_unlock(&staging->in_use);
}

static bool put_up_for_adoption(struct staging *staging)
{
    CUcontext owner;

    staging->last_use = destroyed_streams_mark_end(staging->key.stream, &owner);
    staging->key.stream = NULL;
    /* Another context's event could end before the block does. */
    return staging->last_use && owner == staging->key.context;
}

static void drop(struct staging **link)
{
    struct staging *staging = *link;

    *link = staging->next;
    free(staging);
}

void staging_forget_stream(CUstream stream)
{
    mutex_lock(&lock);
    for (struct staging **link = &stagings; *link;)
        if ((*link)->key.stream == stream && !put_up_for_adoption(*link))
            drop(link);
        else
            link = &(*link)->next;
    mutex_unlock(&lock);
}

void staging_forget_context(CUcontext context)
{
    mutex_lock(&lock);
    for (struct staging **link = &stagings; *link;)
        if ((*link)->key.context == context)
            drop(link);
        else
            link = &(*link)->next;
    mutex_unlock(&lock);
}
