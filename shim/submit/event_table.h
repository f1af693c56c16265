/* The events that the program has created. Any thread may call these. */
#pragma once

#include "shim/submit/queue.h"
#include "util/table.h"

struct event_state {
    CUevent handle;
    CUcontext context;
    unsigned flags;
    bool is_waited_for; /* by a stream, ever */
    bool is_timed;      /* its time has been asked for, ever */
    bool is_used;       /* the driver may have been given it, or is going to be */
    uint64_t epoch;     /* see event_table_epoch() */

    /* Its latest record. The fence has no queue unless that was held. */
    struct fence recorded;
    CUstream stream;
    struct op *record;     /* NULL once somebody relies on it; valid while its batch is open */
    uint64_t record_index; /* as the ring counts */

    /* Its held operations all lie in one queue, before this. */
    struct fence last_use;

    struct event_state *next_spare;
    UT_hash_handle hh;
};

/* Takes the table's lock, even if the event is not known and the result is NULL. */
struct event_state *event_table_lock(CUevent event);
void event_table_unlock(void);

/* With the lock. One that the driver has seen nothing of is as good as new, and may be kept for a
 * later event_table_take_spare(). Returns false if the program's call must destroy it. */
bool event_table_remove(struct event_state *state, bool may_keep);

void event_table_add(CUevent event, CUcontext context, unsigned flags);

/* Adds a kept event to the table again, and returns it. NULL if there is none of that kind. */
CUevent event_table_take_spare(CUcontext context, unsigned flags);

/* A context's events end with it. */
void event_table_forget(CUcontext context);

/* Advances at each call that may use any event without naming it, as a graph's launch does. What
 * the table says of records and uses holds only for an event of the current epoch. */
uint64_t event_table_epoch(void);
void event_table_advance_epoch(void);
