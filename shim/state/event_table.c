#include "shim/state/event_table.h"

#include "shim/locks.h"
#include "util/hash.h"
#include "util/table.h"

struct event_state {
    CUevent handle;
    unsigned flags;
    UT_hash_handle hh;
};

static struct {
    struct spinlock lock;
    struct event_state *all;
} events = {SPINLOCK(LOCK_EVENTS), NULL};

/* Every record looks its event up, and uthash's own function takes 70 instructions. */
static unsigned hash_of(CUevent handle)
{
    return (unsigned)hash_mix(0, (uintptr_t)handle);
}

static struct event_state *lock_and_find(CUevent handle)
{
    struct event_state *event;

    spinlock_lock(&events.lock);
    HASH_FIND_BYHASHVALUE(hh, events.all, &handle, sizeof(CUevent), hash_of(handle), event);
    return event;
}

void event_table_add(CUevent event, unsigned flags)
{
    /* The end of a context destroys its events unannounced, and the handle may have come back. */
    struct event_state *state = lock_and_find(event);

    if (state) {
        state->flags = flags;
    } else if ((state = malloc(sizeof *state))) {
        *state = (struct event_state){.handle = event, .flags = flags};
        HASH_ADD_BYHASHVALUE(hh, events.all, handle, sizeof(CUevent), hash_of(event), state);
        if (!TABLE_ADDED(state))
            free(state);
    }
    spinlock_unlock(&events.lock);
}

void event_table_remove(CUevent event)
{
    struct event_state *state = lock_and_find(event);

    if (state)
        HASH_DEL(events.all, state);
    spinlock_unlock(&events.lock);
    free(state);
}

bool event_table_measures_time(CUevent event)
{
    const struct event_state *state = lock_and_find(event);
    bool measures_time = state && !(state->flags & CU_EVENT_DISABLE_TIMING);

    spinlock_unlock(&events.lock);
    return measures_time;
}
