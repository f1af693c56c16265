#include "shim/state/streams.h"

#include <stdlib.h>

#include "shim/queue/queue.h"
#include "shim/state/bypass.h"
#include "shim/state/driver.h"
#include "util/hash.h"

static struct stream_state *lanes;
static struct stream_state *last_found;

static unsigned hash_key(struct stream_key key)
{
    return (unsigned)hash_mix((uintptr_t)key.context << 16, (uintptr_t)key.stream);
}

SLOW_PATH static struct stream_state *find(CUcontext context, CUstream stream)
{
    struct stream_key key = {context, stream};
    struct stream_state *lane;

    HASH_FIND_BYHASHVALUE(hh, lanes, &key, sizeof key, hash_key(key), lane);
    return lane;
}

struct stream_state *streams_find(CUcontext context, CUstream stream)
{
    if (!last_found || last_found->key.context != context || last_found->key.stream != stream)
        last_found = find(context, stream);
    return last_found;
}

bool streams_are_ordered(const struct stream_state *lane, CUcontext context, CUstream stream)
{
    if (stream == CU_STREAM_LEGACY)
        return lane->key.context == context && lane->is_blocking;
    if (lane->key.stream != CU_STREAM_LEGACY)
        return lane->key.stream == stream;

    const struct stream_state *other = streams_find(context, stream);

    return !other || other->is_blocking;
}

static bool describe(struct stream_state *lane)
{
    CUcontext owner = lane->key.context;
    unsigned flags = CU_STREAM_DEFAULT;

    if (lane->key.stream != CU_STREAM_LEGACY &&
        (driver.cuStreamGetCtx(lane->key.stream, &owner) != CUDA_SUCCESS ||
         driver.cuStreamGetFlags(lane->key.stream, &flags) != CUDA_SUCCESS))
        return false;
    lane->is_blocking = !(flags & CU_STREAM_NON_BLOCKING);
    lane->owner = owner;
    lane->can_hold = owner == lane->key.context;
    return driver.cuCtxGetDevice(&lane->device) == CUDA_SUCCESS;
}

/* Takes `lane`. */
static bool add(struct stream_state *lane)
{
    queue_lock();

    bool known = streams_find(lane->key.context, lane->key.stream) != NULL;

    if (!known)
        HASH_ADD_BYHASHVALUE(hh, lanes, key, sizeof lane->key, hash_key(lane->key), lane);

    bool added = !known && TABLE_ADDED(lane);

    queue_unlock();
    if (!added)
        free(lane);
    return known || added;
}

void streams_learn(CUstream stream)
{
    struct stream_key key = {driver_current_context(), stream};

    if (stream == CU_STREAM_PER_THREAD || !key.context)
        return;
    queue_lock();

    bool known = streams_find(key.context, stream) != NULL;

    queue_unlock();
    if (known)
        return;

    struct stream_state described = {.key = key};
    struct stream_state *lane = describe(&described) ? malloc(sizeof *lane) : NULL;

    if (lane)
        *lane = described;
    /* A stream that we do not know could be busy while a graph is built. */
    if (!lane || !add(lane))
        bypass_for_good("a stream could not be recorded");
}

void streams_stop_holding(CUstream stream)
{
    CUcontext context = driver_current_context();

    streams_learn(stream);
    queue_lock();
    for (struct stream_state *lane = lanes; lane; lane = lane->hh.next)
        if (lane->key.stream == stream &&
            (stream != CU_STREAM_LEGACY || lane->key.context == context))
            lane->can_hold = false;
    queue_unlock();
}

const struct stream_state *streams_next(const struct stream_state *lane)
{
    queue_lock();
    lane = lane ? lane->hh.next : lanes;
    queue_unlock();
    return lane;
}

bool streams_forget(CUcontext context, CUstream stream)
{
    bool any = false;
    struct stream_state *lane;
    struct stream_state *next;

    queue_lock();
    last_found = NULL;
    HASH_ITER (hh, lanes, lane, next) {
        if (lane->key.context == context || lane->owner == context || lane->key.stream == stream) {
            HASH_DEL(lanes, lane); // NOLINT(clang-analyzer-unix.Malloc): it misreads uthash's list
            free(lane);
            any = true;
        }
    }
    queue_unlock();
    return any;
}
