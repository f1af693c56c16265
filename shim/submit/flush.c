#include "shim/submit/flush.h"

#include "shim/policy/policy.h"
#include "shim/queue/queue.h"
#include "shim/state/bypass.h"
#include "shim/state/observer.h"
#include "shim/submit/builder.h"
#include "shim/submit/enqueue.h"
#include "shim/submit/submit_lock.h"

/* Returns the end of the work to send. */
static uint64_t cut_and_unlock(struct flush_cause *cause)
{
    static uint64_t last_flushed;

    policy_note_flush();

    uint64_t ready = queue.ready;
    bool has_news = ready != last_flushed;

    last_flushed = ready;
    queue_unlock();
    if (has_news)
        stats_count_flush(cause);
    return ready;
}

/* With the queue lock, which it drops. */
static void cut_and_catch_up(struct flush_cause *cause, CUstream stream, bool may_wait)
{
    engine_catch_up(cut_and_unlock(cause), stream, may_wait);
}

void flush_for_launch(struct flush_cause *cause, CUstream stream)
{
    /* Declining to hold has made the cut, so with an empty ring there is no need for the lock. */
    if (queue_tail() == queue_head())
        return;
    queue_lock();
    cut_and_catch_up(cause, stream, true);
}

void flush(struct flush_cause *cause, CUstream stream)
{
    OBSERVE(flushed, cause->name, false);
    /* JAX's threads flush several times for each launch, and would contend for the lock. */
    if (!policy_has_news() && queue_tail() == queue_head())
        return;
    queue_lock();
    cut_and_catch_up(cause, stream, true);
}

void flush_for_wait(struct flush_cause *cause, CUstream stream)
{
    OBSERVE(flushed, cause->name, true);
    queue_lock();
    /* A helper thread's waits come at random, and say nothing of the launches' rhythm. */
    if (enqueue_is_launcher())
        policy_end_stretch();
    cut_and_catch_up(cause, stream, false);
}

void flush_for_timer(struct flush_cause *cause, CUstream stream)
{
    OBSERVE(flushed, cause->name, false);
    builder_note_timer_started();
    queue_lock();
    policy_note_timer();
    cut_and_catch_up(cause, stream, false);
}

uint64_t flush_in_background(struct flush_cause *cause)
{
    OBSERVE(flushed, cause->name, false);
    queue_lock();
    policy_cut();
    queue_post();
    return cut_and_unlock(cause);
}

void flush_and_pause(struct flush_cause *cause)
{
    bypass_begin(REASON_THREADS);
    flush(cause, NULL);
    submit_lock_take();
}

void flush_resume(void)
{
    submit_lock_put();
    bypass_end(REASON_THREADS);
}
