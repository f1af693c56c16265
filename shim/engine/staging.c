#include "shim/engine/staging.h"

#include <pthread.h>
#include <stdlib.h>

#include "shim/engine/driver.h"
#include "shim/engine/flush.h"
#include "shim/engine/forget.h"
#include "shim/engine/gate.h"
#include "shim/watch/heap.h"

struct staging {
    struct lane_key key;
    pthread_mutex_t in_use; /* threads that share a stream must not interleave their copies */
    CUdeviceptr base;
    uint64_t size;
    struct staging *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct staging *stagings;

static struct staging *find_or_add(struct lane_key key)
{
    struct staging *staging;

    pthread_mutex_lock(&lock);
    LL_FOREACH (stagings, staging)
        if (staging->key.context == key.context && staging->key.stream == key.stream)
            break;
    if (!staging && (staging = malloc(sizeof *staging))) {
        *staging = (struct staging){.key = key, .in_use = PTHREAD_MUTEX_INITIALIZER};
        LL_PREPEND(stagings, staging);
    }
    pthread_mutex_unlock(&lock);
    return staging;
}

static void free_block(struct staging *staging)
{
    static struct flush_cause cause = {.name = "realign"};

    if (staging->size == 0)
        return;
    flush(&cause, NULL);
    forget_memory(staging->base, staging->size);
    heap_note_free(staging->base, 1, heap_generation());
    driver.cuStreamSynchronize(staging->key.stream);
    driver.cuMemFree(staging->base);
    staging->size = 0;
}

static bool grow(struct staging *staging, uint64_t bytes)
{
    uint64_t size = bytes > 2 * staging->size ? bytes : 2 * staging->size;

    free_block(staging);
    if (driver.cuMemAlloc(&staging->base, size) != CUDA_SUCCESS)
        return false;
    staging->size = size;
    heap_note_alloc(staging->base, size, ALLOCATION_DEVICE, staging->key.context);
    return true;
}

struct staging *staging_acquire(CUstream stream, uint64_t bytes, CUdeviceptr *base)
{
    struct staging *staging = find_or_add((struct lane_key){driver_current_context(), stream});

    if (!staging)
        return NULL;
    pthread_mutex_lock(&staging->in_use);
    if (staging->size < bytes && !grow(staging, bytes)) {
        staging_release(staging);
        return NULL;
    }
    *base = staging->base;
    return staging;
}

void staging_release(struct staging *staging)
{
    pthread_mutex_unlock(&staging->in_use);
}

static struct staging *take_one(CUcontext context, CUstream stream)
{
    struct staging *staging;

    pthread_mutex_lock(&lock);
    LL_FOREACH (stagings, staging)
        if (staging->key.context == context || staging->key.stream == stream)
            break;
    if (staging)
        LL_DELETE(stagings, staging);
    pthread_mutex_unlock(&lock);
    return staging;
}

void staging_forget_stream(CUstream stream)
{
    /* A free would spoil a capture. The block waits for the handle's next user, or the context's
     * end. */
    if (gate_is_capturing())
        return;
    for (struct staging *staging; (staging = take_one(NULL, stream)); free(staging))
        free_block(staging);
}

void staging_forget_context(CUcontext context)
{
    for (struct staging *staging; (staging = take_one(context, NULL));)
        free(staging);
}
