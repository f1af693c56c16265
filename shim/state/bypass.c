#include "shim/state/bypass.h"

#include "shim/report/log.h"

enum {
    COUNT_BITS = 16
};

static const enum reason by_weight[] = {REASON_THREADS, REASON_CAPTURE, REASON_DISABLED,
                                        REASON_MODE};

/* Both are sequentially consistent: the builder and a pause each announce themselves, and then look
 * for the other. */
static struct {
    _Atomic uint64_t counts; /* a field for each reason, the weightiest at the top */
    _Atomic uint64_t epoch;
} bypass;

static uint64_t unit_of(enum reason reason)
{
    unsigned field = 0;

    while (field < 3 && by_weight[field] != reason)
        field++;
    return UINT64_C(1) << field * COUNT_BITS;
}

void bypass_begin(enum reason reason)
{
    bypass.counts += unit_of(reason);
    bypass_advance_epoch();
}

void bypass_end(enum reason reason)
{
    bypass_advance_epoch();
    bypass.counts -= unit_of(reason);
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

enum reason bypass_reason(void)
{
    uint64_t counts = bypass.counts;

    return counts ? by_weight[(63 - __builtin_clzll(counts)) / COUNT_BITS] : REASON_NONE;
}

bool bypass_is_capturing(void)
{
    return (uint16_t)(bypass.counts / unit_of(REASON_CAPTURE)) > 0;
}

uint64_t bypass_epoch(void)
{
    return bypass.epoch;
}

void bypass_advance_epoch(void)
{
    bypass.epoch++;
}
