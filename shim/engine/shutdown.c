#include "shim/engine/shutdown.h"

#include "shim/engine/baton.h"
#include "shim/engine/flush.h"
#include "shim/engine/forget.h"
#include "shim/engine/gate.h"
#include "shim/engine/hold.h"
#include "shim/engine/queue.h"
#include "shim/engine/send.h"
#include "shim/engine/submitter.h"
#include "shim/report/log.h"

/* How long the driver may accept nothing. */
#define SHORT_PATIENCE_NS (UINT64_C(100) * NS_PER_MS)
#define LONG_PATIENCE_NS (UINT64_C(3) * NS_PER_S)

/* A program that exits over a thread which is blocked in a call has given up on that thread's work,
 * and without us nothing would delay it. Otherwise it believes that the driver has all its work,
 * and without us its launches would have waited for room. */
static uint64_t patience_ns(void)
{
    bool has_blocked_thread = baton_waiters > 0 || (baton_is_taken() && !submitter_is_sending());

    if (engine_is_waiting() || (has_blocked_thread && !hold_is_last_launcher()))
        return SHORT_PATIENCE_NS;
    return LONG_PATIENCE_NS;
}

/* Our thread sends, so that the exiting one cannot be blocked in the driver. */
static bool take_baton_when_sent(uint64_t position)
{
    uint64_t progress = 0;
    uint64_t since_ns = clock_ns();

    for (unsigned attempts = 0; queue_tail() < position || !baton_try_take();) {
        uint64_t latest = queue_tail() + send_op_count();

        if (latest != progress) {
            progress = latest;
            since_ns = clock_ns();
        } else if (baton_is_taken() && clock_ns() - since_ns > patience_ns()) {
            return false;
        } else if (!baton_is_taken()) {
            since_ns = clock_ns();
            submitter_wake();
        }
        spin_back_off(&attempts);
    }
    return true;
}

bool shutdown_engine(void)
{
    static struct flush_cause cause = {.name = "exit"};

    /* A signal handler may call exit() from inside our own code. */
    if (!baton_in_hand && queue_is_usable()) {
        gate_close(REASON_DISABLED);
        if (take_baton_when_sent(flush_in_background(&cause))) {
            forget_at_exit();
            baton_put();
            return true;
        }
    }
    send_stop();
    if (queue_tail() < queue_head())
        log_warn("the program is exiting while the driver blocks on held work, which will not run");
    return false;
}
