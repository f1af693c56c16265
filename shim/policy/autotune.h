/* Finds the fastest way to send something that recurs.
 *
 * The ways take turns, the fastest is kept, and the trial is repeated at growing intervals. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum submit_mode {
    SUBMIT_FORWARD,    /* at once, on the caller's thread */
    SUBMIT_THREAD,     /* one by one, from the worker */
    SUBMIT_GRAPHS,     /* in batches, from the worker if it may send */
    SUBMIT_OWN_GRAPHS, /* in the same batches, on the caller's thread */
    SUBMIT_ONE_GRAPH,  /* in as few batches as can be, on the caller's thread */
    SUBMIT_COUNT,
};

#define SUBMIT_BIT(way) (1U << (way))

enum {
    TRIAL_SAMPLES = 20
};

struct trial {
    enum submit_mode best;
    uint32_t interval;   /* visits between trials; 0 until the first has ended */
    uint32_t until_next; /* 0 during one */
    uint32_t visit;
    unsigned dropped_ways; /* from this trial */
    uint32_t samples[SUBMIT_COUNT][TRIAL_SAMPLES];
};

/* The way for one visit: the best, or one of `open_ways` whose turn it is. If the visit is to be
 * measured, `*sample` is set to where its cost goes. */
enum submit_mode trial_visit(struct trial *trial, unsigned open_ways, uint32_t **sample);

static inline bool trial_is_yet_to_begin(const struct trial *trial)
{
    return trial->interval == 0 && trial->visit == 0;
}

static inline uint32_t trial_clamp(uint64_t value)
{
    return value < UINT32_MAX ? (uint32_t)value : UINT32_MAX;
}
