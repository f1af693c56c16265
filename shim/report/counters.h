/* The read side of the counters in stats.h. */
#pragma once

#include <stdint.h>

#include "shim/report/stats.h"

struct share {
    uint64_t launches;
    uint64_t replayed;
};

/* One reading, whose sums agree even if other threads are still counting. */
struct totals {
    struct share whole;
    struct share steady;
    uint64_t direct[REASON_COUNT];
    uint64_t choices[SUBMIT_MODES];
    uint64_t counters[COUNTER_COUNT];
    uint64_t cache_peak_bytes;
    uint64_t first_replay_us; /* if any launch was replayed */
    const struct flush_cause *flush_causes;
    const char *pass_through;
};

void counters_read(struct totals *totals);
