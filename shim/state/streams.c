#include "shim/state/streams.h"

#include "shim/locks.h"
#include "shim/state/bypass.h"
#include "shim/state/driver.h"
#include "util/table.h"

struct stream_entry {
    struct stream_state state; /* first, so that a state is its entry */
    UT_hash_handle hh;
};

static struct {
    struct mutex lock;
    struct stream_entry *all;
    atomic_bool any_blocking;
} streams = {.lock = MUTEX(LOCK_STREAMS)};

static struct stream_entry *find(struct stream_key key)
{
    struct stream_entry *entry;

    HASH_FIND(hh, streams.all, &key, sizeof key, entry);
    return entry;
}

bool streams_find(struct stream_key key, struct stream_state *found)
{
    mutex_lock(&streams.lock);

    const struct stream_entry *entry = find(key);

    if (entry)
        *found = entry->state;
    mutex_unlock(&streams.lock);
    return entry != NULL;
}

static bool describe(struct stream_state *stream)
{
    CUstream handle = stream->key.stream;
    unsigned flags = CU_STREAM_DEFAULT;

    stream->owner = stream->key.context;
    if (handle != CU_STREAM_LEGACY &&
        (driver.cuStreamGetCtx(handle, &stream->owner) != CUDA_SUCCESS ||
         driver.cuStreamGetFlags(handle, &flags) != CUDA_SUCCESS))
        return false;
    stream->is_blocking = !(flags & CU_STREAM_NON_BLOCKING);
    stream->can_hold = stream->owner == stream->key.context;
    return driver.cuCtxGetDevice(&stream->device) == CUDA_SUCCESS;
}

static bool add(const struct stream_state *state)
{
    mutex_lock(&streams.lock);

    struct stream_entry *entry = find(state->key);

    if (!entry && (entry = malloc(sizeof *entry))) {
        entry->state = *state;
        HASH_ADD(hh, streams.all, state.key, sizeof state->key, entry);
        if (!TABLE_ADDED(entry)) {
            free(entry);
            entry = NULL;
        }
    }
    mutex_unlock(&streams.lock);
    return entry != NULL;
}

bool streams_any_blocking(void)
{
    return streams.any_blocking;
}

void streams_note_per_thread(void)
{
    if (!streams.any_blocking)
        streams.any_blocking = true;
}

void streams_learn(CUstream stream)
{
    streams_learn_created(stream, 0);
}

void streams_learn_created(CUstream stream, int priority)
{
    struct stream_state state = {.key = {driver_current_context(), stream}, .priority = priority};

    if (stream == CU_STREAM_PER_THREAD || !state.key.context || streams_find(state.key, &state))
        return;
    /* A stream that we do not know could be busy while a graph is built. */
    if (!describe(&state) || !add(&state))
        bypass_for_good("a stream could not be recorded");
    else if (state.is_blocking && stream != CU_STREAM_LEGACY)
        streams.any_blocking = true;
}

void streams_stop_holding(CUstream stream)
{
    CUcontext context = driver_current_context();

    streams_learn(stream);
    mutex_lock(&streams.lock);
    for (struct stream_entry *entry = streams.all; entry; entry = entry->hh.next)
        if (entry->state.key.stream == stream &&
            (stream != CU_STREAM_LEGACY || entry->state.key.context == context))
            entry->state.can_hold = false;
    mutex_unlock(&streams.lock);
}

const struct stream_state *streams_next(const struct stream_state *stream)
{
    mutex_lock(&streams.lock);
    stream = stream ? ((const struct stream_entry *)stream)->hh.next : (void *)streams.all;
    mutex_unlock(&streams.lock);
    return stream;
}

bool streams_forget(CUcontext context, CUstream stream)
{
    bool any = false;
    struct stream_entry *entry;
    struct stream_entry *next;

    mutex_lock(&streams.lock);
    HASH_ITER (hh, streams.all, entry, next) {
        const struct stream_state *state = &entry->state;

        if (state->key.context == context || state->owner == context ||
            state->key.stream == stream) {
            HASH_DEL(streams.all, entry); // NOLINT(clang-analyzer-unix.Malloc): it misreads uthash
            free(entry);
            any = true;
        }
    }
    mutex_unlock(&streams.lock);
    return any;
}
