/* Finds the fastest mode to send something that recurs.
 *
 * The modes take turns, the fastest is kept, and the trial is repeated at growing intervals. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "shim/report/counters.h"

/* The modes from this one on are never on trial: only a back-off or a knob asks for them. */
#define TUNED_MODES SUBMIT_GENERIC_GRAPHS

#define MODE_BIT(mode) (1U << (mode))

enum {
    AUTOTUNE_SAMPLES = 20
};

struct autotune {
    enum submit_mode best;
    uint32_t interval;   /* visits between trials; 0 until the first has ended */
    uint32_t until_next; /* 0 during one */
    uint32_t visit;
    unsigned dropped_modes; /* from this trial */
    uint32_t samples[TUNED_MODES][AUTOTUNE_SAMPLES];
};

/* The mode for one visit: the best, or one of `open_modes` whose turn it is. If the visit is to be
 * measured, `*sample` is set to where its cost goes. */
enum submit_mode autotune_visit(struct autotune *autotune, unsigned open_modes, uint32_t **sample);

static inline bool autotune_is_yet_to_begin(const struct autotune *autotune)
{
    return autotune->interval == 0 && autotune->visit == 0;
}

static inline uint32_t autotune_clamp(uint64_t value)
{
    return value < UINT32_MAX ? (uint32_t)value : UINT32_MAX;
}
