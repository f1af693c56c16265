#include "shim/submit/shutdown.h"

#include "shim/queue/queue.h"
#include "shim/report/log.h"
#include "shim/state/bypass.h"
#include "shim/submit/enqueue.h"
#include "shim/submit/flush.h"
#include "shim/submit/invalidate.h"
#include "shim/submit/send.h"
#include "shim/submit/submit_lock.h"
#include "shim/submit/worker.h"

/* How long the driver may accept nothing. */
#define SHORT_PATIENCE_NS (UINT64_C(100) * NS_PER_MS)
#define LONG_PATIENCE_NS (UINT64_C(3) * NS_PER_S)

/* A program that exits over a thread which is blocked in a call has given up on that thread's work,
 * and without us nothing would delay it. Otherwise it believes that the driver has all its work,
 * and without us its launches would have waited for room. */
static uint64_t patience_ns(void)
{
    bool has_blocked_thread =
        submit_lock_waiters > 0 || (submit_lock_is_taken() && !worker_is_sending());

    if (engine_is_waiting() || (has_blocked_thread && !enqueue_is_last_launcher()))
        return SHORT_PATIENCE_NS;
    return LONG_PATIENCE_NS;
}

/* Our thread sends, so that the exiting one cannot be blocked in the driver. */
static bool take_baton_when_sent(uint64_t position)
{
    uint64_t progress = 0;
    uint64_t since_ns = clock_ns();

    for (unsigned attempts = 0; queue_tail() < position || !submit_lock_try_take();) {
        uint64_t latest = queue_tail() + send_op_count();

        if (latest != progress) {
            progress = latest;
            since_ns = clock_ns();
        } else if (submit_lock_is_taken() && clock_ns() - since_ns > patience_ns()) {
            return false;
        } else if (!submit_lock_is_taken()) {
            since_ns = clock_ns();
            worker_wake();
        }
        spin_back_off(&attempts);
    }
    return true;
}

bool shutdown_engine(void)
{
    static struct flush_cause cause = {.name = "exit"};

    /* A signal handler may call exit() from inside our own code. */
    if (!submit_lock_in_hand && queue_is_usable()) {
        bypass_begin(REASON_DISABLED);
        if (take_baton_when_sent(flush_in_background(&cause))) {
            invalidate_at_exit();
            submit_lock_put();
            return true;
        }
    }
    send_stop();
    if (queue_tail() < queue_head())
        log_warn("the program is exiting while the driver blocks on held work, which will not run");
    return false;
}
