#include "shim/state/bypass.h"

#include <stddef.h>

#include "shim/report/log.h"
#include "util/inlining.h"

/* The weightiest first. Any other reason comes after these. */
static const enum reason by_weight[] = {REASON_MODE, REASON_DISABLED, REASON_CAPTURE,
                                        REASON_PROFILER, REASON_PAUSED};

/* All are sequentially consistent: the builder and a pause each announce themselves, and then look
 * for the other. */
READ_MOSTLY static struct {
    _Atomic uint64_t total; /* never more than the sum of the counts */
    _Atomic uint64_t epoch;
    _Atomic uint64_t counts[REASON_COUNT];
} bypass;

void bypass_begin(enum reason reason)
{
    bypass.counts[reason]++;
    bypass.total++;
    bypass_advance_epoch();
}

void bypass_end(enum reason reason)
{
    bypass_advance_epoch();
    bypass.total--;
    bypass.counts[reason]--;
}

bool bypass_for_good(const char *why)
{
    static atomic_bool has_stopped;

    if (atomic_exchange(&has_stopped, true))
        return false;
    bypass_begin(REASON_DISABLED);
    counters_note_pass_through(why);
    log_warn("passing everything through: %s", why);
    return true;
}

/* It finds none if bypasses come and go meanwhile. */
static enum reason find_reason(void)
{
    for (size_t i = 0; i < sizeof by_weight / sizeof *by_weight; i++)
        if (bypass.counts[by_weight[i]] > 0)
            return by_weight[i];
    for (enum reason reason = 0; reason < REASON_COUNT; reason++)
        if (bypass.counts[reason] > 0)
            return reason;
    return REASON_NONE;
}

SLOW_PATH static enum reason find_lasting_reason(void)
{
    enum reason reason = REASON_NONE;

    while (reason == REASON_NONE && bypass.total > 0)
        reason = find_reason();
    return reason;
}

enum reason bypass_reason(void)
{
    return LIKELY(bypass.total == 0) ? REASON_NONE : find_lasting_reason();
}

bool bypass_is_on(void)
{
    return bypass.total > 0;
}

bool bypass_is_capturing(void)
{
    return bypass.counts[REASON_CAPTURE] > 0;
}

uint64_t bypass_epoch(void)
{
    return bypass.epoch;
}

void bypass_advance_epoch(void)
{
    bypass.epoch++;
}
