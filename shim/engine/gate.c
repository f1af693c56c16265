#include "shim/engine/gate.h"

#include "shim/engine/queue.h"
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

void gate_close(enum reason reason)
{
    queue_lock();
    closings[reason]++;
    epoch++;
    current = weightiest_reason();
    queue_unlock();
}

void gate_open(enum reason reason)
{
    queue_lock();
    closings[reason]--;
    epoch++;
    current = weightiest_reason();
    queue_unlock();
}

bool gate_stop(const char *why)
{
    static atomic_bool stopped;

    if (atomic_exchange(&stopped, true))
        return false;
    gate_close(REASON_DISABLED);
    stats_note_pass_through(why);
    log_warn("passing everything through: %s", why);
    return true;
}

enum reason gate_reason(void)
{
    return current;
}

uint64_t gate_epoch(void)
{
    return epoch;
}

bool gate_is_capturing(void)
{
    return closings[REASON_CAPTURE] > 0;
}
