#include "shim/submit/event_table.h"

enum {
    MOST_SPARES = 64
};

static struct {
    struct spinlock lock;
    struct event_state *all;
    struct event_state *spares;
    unsigned spare_count;
    _Atomic uint64_t epoch;
} events = {.lock = SPINLOCK(LOCK_EVENTS)};

struct event_state *event_table_lock(CUevent event)
{
    struct event_state *state;

    spinlock_lock(&events.lock);
    HASH_FIND(hh, events.all, &event, sizeof(CUevent), state);
    return state;
}

void event_table_unlock(void)
{
    spinlock_unlock(&events.lock);
}

/* An event that is missing from the table is never held. */
static void insert(struct event_state *state, CUevent event, CUcontext context, unsigned flags)
{
    *state = (struct event_state){
        .handle = event, .context = context, .flags = flags, .epoch = event_table_epoch()};
    HASH_ADD(hh, events.all, handle, sizeof(CUevent), state);
    if (!TABLE_ADDED(state))
        free(state);
}

void event_table_add(CUevent event, CUcontext context, unsigned flags)
{
    /* A context can end unseen, and the handle of one of its events come back. */
    struct event_state *state = event_table_lock(event);

    if (state)
        HASH_DEL(events.all, state);
    if (state || (state = malloc(sizeof *state)))
        insert(state, event, context, flags);
    event_table_unlock();
}

bool event_table_remove(struct event_state *state, bool may_keep)
{
    bool is_kept = may_keep && events.spare_count < MOST_SPARES;

    locks_assert_held(LOCK_EVENTS);
    HASH_DEL(events.all, state);
    if (is_kept) {
        LL_PREPEND2(events.spares, state, next_spare);
        events.spare_count++;
    } else {
        free(state);
    }
    return is_kept;
}

CUevent event_table_take_spare(CUcontext context, unsigned flags)
{
    struct event_state **link = &events.spares;
    CUevent event = NULL;

    spinlock_lock(&events.lock);
    while (*link && ((*link)->context != context || (*link)->flags != flags))
        link = &(*link)->next_spare;
    if (*link) {
        struct event_state *state = *link;

        *link = state->next_spare;
        events.spare_count--;
        event = state->handle;
        insert(state, event, context, flags);
    }
    event_table_unlock();
    return event;
}

void event_table_forget(CUcontext context)
{
    struct event_state *state;
    struct event_state *next;

    spinlock_lock(&events.lock);
    HASH_ITER (hh, events.all, state, next)
        if (state->context == context)
            event_table_remove(state, false); // NOLINT(clang-analyzer-unix.Malloc): uthash
    for (struct event_state **link = &events.spares; (state = *link);) {
        if (state->context != context) {
            link = &state->next_spare;
            continue;
        }
        *link = state->next_spare;
        events.spare_count--;
        free(state);
    }
    event_table_unlock();
}

/* Relaxed: a thread that must see an advance has synchronised with its cause, in the program. */
uint64_t event_table_epoch(void)
{
    return atomic_load_explicit(&events.epoch, memory_order_relaxed);
}

void event_table_advance_epoch(void)
{
    atomic_fetch_add_explicit(&events.epoch, 1, memory_order_relaxed);
}
