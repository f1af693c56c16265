#include "shim/submit/shutdown.h"

#include "shim/report/log.h"
#include "shim/state/bypass.h"
#include "shim/state/context.h"
#include "shim/state/driver.h"
#include "shim/state/observer.h"
#include "shim/submit/execute.h"
#include "shim/submit/flush.h"
#include "shim/submit/invalidate.h"
#include "shim/submit/pool.h"
#include "shim/submit/worker.h"

/* How long the driver may accept nothing. */
#define SHORT_PATIENCE_NS (UINT64_C(100) * NS_PER_MS)
#define LONG_PATIENCE_NS (UINT64_C(3) * NS_PER_S)

/* False if it stays taken, as when a signal handler has interrupted its holder. */
static bool can_lock(const struct queue *queue)
{
    for (unsigned attempts = 0; attempts < NAPS; spin_back_off(&attempts))
        if (!queue->lock.is_taken)
            return true;
    return false;
}

/* A program that exits over a thread which is blocked in a call has given up on that thread's work,
 * and without us nothing would delay it. Otherwise it believes that the driver has all its work,
 * and without us its launches would have waited for room. */
static bool is_given_up(const struct queue *queue)
{
    return execute_is_waiting() ||
           ((queue->waiters > 0 || queue->stalled > 0 || queue->caller_sends) &&
            queue->last_thread != THIS_THREAD);
}

static struct flush_cause cause = {.name = "exit"};

/* To be asked before the bypass, which would free a thread that waits for the throttle. */
static bool has_blocked_thread(void)
{
    for (unsigned i = 0; i < pool_count(); i++) {
        struct queue *queue = pool_queue(i);

        if (is_given_up(queue) && can_lock(queue) &&
            !worker_await(flush_in_background(queue, &cause), SHORT_PATIENCE_NS))
            return true;
    }
    return false;
}

/* The workers send, so that the exiting thread cannot be blocked in the driver. */
static bool send_all(void)
{
    struct fence fences[MAX_QUEUES];
    unsigned count = pool_count();
    bool is_sent = true;

    OBSERVE(flushed, cause.name, false);
    for (unsigned i = 0; i < count; i++) {
        if (!can_lock(pool_queue(i)))
            return false;
        fences[i] = flush_in_background(pool_queue(i), &cause);
    }
    for (unsigned i = 0; i < count; i++)
        is_sent &= worker_await(fences[i], SHORT_PATIENCE_NS) ||
                   (!is_given_up(fences[i].queue) && worker_await(fences[i], LONG_PATIENCE_NS));
    return is_sent;
}

bool shutdown_engine(void)
{
    /* A signal handler may call exit() from inside our own code. */
    if (context_is_borrowed || has_blocked_thread())
        driver_is_abandoned = true;
    bypass_begin(REASON_DISABLED);
    if (!driver_is_abandoned && send_all()) {
        invalidate_at_exit();
        return true;
    }
    driver_is_abandoned = true;
    for (unsigned i = 0; i < pool_count(); i++) {
        if (!ring_is_empty(&pool_queue(i)->ring)) {
            log_warn(
                "the program is exiting while the driver blocks on held work, which will not run");
            break;
        }
    }
    return false;
}
