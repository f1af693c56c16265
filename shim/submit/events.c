#include "shim/submit/events.h"

#include "shim/submit/enqueue.h"
#include "shim/submit/event_table.h"
#include "shim/submit/flush.h"
#include "shim/submit/per_thread.h"
#include "shim/submit/pool.h"
#include "util/inlining.h"

static bool is_current(const struct event_state *state)
{
    return state->epoch == event_table_epoch();
}

static bool is_pending(struct fence fence)
{
    return fence.queue && !fence_is_reached(fence);
}

/* Holding would move the moment at which a timed region starts. But cudaEventCreate() makes events
 * that can be timed, also for programs that only order streams with them. */
static bool is_timer(const struct event_state *state)
{
    return !(state->flags & CU_EVENT_DISABLE_TIMING) && (state->is_timed || !state->is_waited_for);
}

/* Another process looks at an interprocess event with no call that we see. */
static bool may_hold(const struct event_state *state, const struct queue *queue)
{
    return state && !(state->flags & CU_EVENT_INTERPROCESS) &&
           state->context == queue_stream(queue, 0).context &&
           (state->last_use.queue == queue || !is_pending(state->last_use));
}

/* NULL if the record is in no open batch of `queue`, which is locked or NULL, or is relied on. */
static struct op *open_record(const struct event_state *state, const struct queue *queue)
{
    return queue && state->recorded.queue == queue && state->record_index >= queue->ring.ready_count
               ? state->record
               : NULL;
}

/* The latest record is being overwritten or destroyed. `queue` is locked, or NULL. */
static void end_record(struct event_state *state, const struct queue *queue)
{
    struct op *record = open_record(state, queue);

    if (record)
        record->event.is_live = false;
    state->is_used |=
        !is_current(state) || (state->recorded.queue && !(record && op_is_void(record)));
    state->epoch = event_table_epoch();
    state->recorded.queue = NULL;
}

static struct op *append(struct admission *admission, enum op_kind kind, struct event_state *state)
{
    struct queue *queue = admission->queue;
    struct op *op =
        ring_reserve(&queue->ring, kind, kind == OP_DESTROY_EVENT ? NO_SLOT : admission->slot, 0);

    op->event = (struct event_op){.handle = state->handle, .is_live = kind == OP_RECORD};
    state->last_use = enqueue_append(admission, op);
    atomic_store_explicit(&queue->events_end, state->last_use.position, memory_order_relaxed);
    return op;
}

SHARED_FAST_PATH static bool hold_record(CUevent event, CUstream stream)
{
    struct admission admission;

    if (!enqueue_begin_holding(&admission, stream))
        return false;

    struct event_state *state = event_table_lock(event);
    bool is_held = may_hold(state, admission.queue) && !is_timer(state);

    if (is_held) {
        end_record(state, admission.queue);
        state->record_index = admission.queue->ring.head_count;
        state->record = append(&admission, OP_RECORD, state);
        /* As `last_use`, but one wide load of that would wait for its two stores to finish. */
        state->recorded = (struct fence){admission.queue, ring_head(&admission.queue->ring)};
        state->stream = stream;
    }
    event_table_unlock();
    enqueue_end(&admission);
    return is_held;
}

bool events_record(struct flush_cause *cause, CUevent event, CUstream stream, unsigned flags)
{
    if (flags == CU_EVENT_RECORD_DEFAULT && hold_record(event, per_thread_stand_in(stream)))
        return true;

    struct event_state *state = event_table_lock(event);
    struct fence last_use = state ? state->last_use : (struct fence){0};
    bool measures_time = state && is_timer(state);

    if (state) {
        end_record(state, NULL);
        state->is_used = true;
    }
    event_table_unlock();
    flush_fence(cause, last_use);
    (measures_time ? flush_for_timer : flush)(cause, stream);
    return false;
}

/* With the table's lock. From here on the record cannot die, so reaching the fence makes it. */
static struct fence rely_on_record(struct event_state *state)
{
    if (!state)
        return (struct fence){0};
    state->record = NULL;
    /* While another thread forwards a record, the held one before it is still the latest. */
    return state->recorded.queue ? state->recorded : state->last_use;
}

/* It has never been recorded, or else last on this stream. */
static bool is_needless_wait(const struct event_state *state, CUstream stream)
{
    return state->recorded.queue ? state->stream == stream : !state->is_used;
}

static void append_wait(struct admission *admission, struct event_state *state)
{
    struct op *record = open_record(state, admission->queue);
    uint32_t distance = (uint32_t)(admission->queue->ring.head_count - state->record_index);
    struct op *wait = append(admission, OP_WAIT, state);

    if (record)
        record->event.distance = wait->event.distance = distance;
    policy_note_fork(&admission->queue->policy);
}

SHARED_FAST_PATH static bool hold_wait(CUevent event, CUstream stream)
{
    struct admission admission;

    if (!enqueue_begin_holding(&admission, stream))
        return false;

    struct event_state *state = event_table_lock(event);
    bool is_known = may_hold(state, admission.queue) && is_current(state);
    bool is_needless = is_known && is_needless_wait(state, stream);
    /* Otherwise a record in another queue would have to wait for this one. */
    bool is_held = is_known && !is_needless && state->recorded.queue &&
                   state->recorded.queue == admission.queue;

    if (is_held)
        append_wait(&admission, state);
    event_table_unlock();
    enqueue_end(&admission);
    return is_needless || is_held;
}

/* A stream that waits for this thread's held work is a fork, and joins the thread's queue. */
static bool adopt_fork(CUevent event, CUstream stream)
{
    const struct event_state *state = event_table_lock(event);
    struct fence recorded = state ? state->recorded : (struct fence){0};

    event_table_unlock();
    return recorded.queue == pool_own_fence.queue && is_pending(recorded) &&
           pool_add_stream(recorded.queue, stream);
}

bool events_wait(struct flush_cause *cause, CUevent event, CUstream stream, unsigned flags)
{
    CUstream actual = per_thread_stand_in(stream);

    if (flags == CU_EVENT_WAIT_DEFAULT &&
        (hold_wait(event, actual) || (adopt_fork(event, actual) && hold_wait(event, actual))))
        return true;

    struct event_state *state = event_table_lock(event);
    struct fence recorded = rely_on_record(state);

    if (state)
        state->is_waited_for = true;
    event_table_unlock();
    flush_fence(cause, recorded);
    flush(cause, stream);
    return false;
}

FAST_PATH bool events_destroy(struct flush_cause *cause, CUevent event)
{
    struct admission admission;
    struct queue *queue = enqueue_begin_holding(&admission, NULL) ? admission.queue : NULL;
    struct event_state *state = event_table_lock(event);
    struct fence last_use = {0};
    bool is_done = false;

    if (state) {
        end_record(state, queue);
        if (state->is_used && is_pending(state->last_use)) {
            is_done = state->last_use.queue == queue;
            if (is_done)
                append(&admission, OP_DESTROY_EVENT, state);
            else
                last_use = state->last_use;
        }
        is_done |= event_table_remove(state, queue && !state->is_used);
    }
    event_table_unlock();
    if (queue)
        enqueue_end(&admission);
    flush_fence(cause, last_use);
    return is_done;
}

static struct fence find_record(CUevent event, bool reads_time)
{
    struct event_state *state = event_table_lock(event);
    struct fence recorded = rely_on_record(state);

    if (state)
        state->is_timed |= reads_time;
    event_table_unlock();
    return recorded;
}

void events_flush_record(struct flush_cause *cause, CUevent event, bool reads_time)
{
    flush_fence(cause, find_record(event, reads_time));
}

bool events_flush_for_query(struct flush_cause *cause, CUevent event)
{
    return flush_fence_unless_blocked(cause, find_record(event, false));
}

void events_flush_all(struct flush_cause *cause)
{
    event_table_advance_epoch();
    for (unsigned i = 0; i < pool_count(); i++) {
        struct queue *queue = pool_queue(i);
        /* In this order: a record dies only after the operation that ends it has been added. */
        uint64_t tail = ring_tail(&queue->ring);

        if (tail < atomic_load_explicit(&queue->events_end, memory_order_relaxed))
            flush_queue(cause, queue);
    }
}
