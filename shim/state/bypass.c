#include "shim/state/bypass.h"

#include "shim/queue/queue.h"
#include "shim/report/log.h"

static _Atomic unsigned closings[REASON_COUNT];
static _Atomic enum reason current = REASON_NONE;
static _Atomic uint64_t epoch;

static enum reason weightiest_reason(void)
{
    static const enum reason by_weight[] = {REASON_MODE, REASON_DISABLED, REASON_CAPTURE,
                                            REASON_THREADS};

    for (size_t i = 0; i < sizeof by_weight / sizeof *by_weight; i++)
        if (closings[by_weight[i]] > 0)
            return by_weight[i];
    return REASON_NONE;
}

void bypass_begin(enum reason reason)
{
    queue_lock();
    closings[reason]++;
    epoch++;
    current = weightiest_reason();
    queue_unlock();
}

void bypass_end(enum reason reason)
{
    queue_lock();
    closings[reason]--;
    epoch++;
    current = weightiest_reason();
    queue_unlock();
}

bool bypass_for_good(const char *why)
{
    static atomic_bool stopped;

    if (atomic_exchange(&stopped, true))
        return false;
    bypass_begin(REASON_DISABLED);
    stats_note_pass_through(why);
    log_warn("passing everything through: %s", why);
    return true;
}

enum reason bypass_reason(void)
{
    return current;
}

uint64_t bypass_epoch(void)
{
    return epoch;
}

bool bypass_is_capturing(void)
{
    return closings[REASON_CAPTURE] > 0;
}
