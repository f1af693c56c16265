/* From readings of the clocks to the time of a step, and where that time went. All of it is pure.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shim/report/period.h"

enum {
    TIMING_WINDOWS = 8,
    /* If launches take longer than this on average, the rest is a wait for room in a full queue. */
    TIMING_LAUNCH_NS = 10000,
    TIMING_HELD_LAUNCH_NS = 5000, /* the same for held ones, whose caller may also send them */
};

/* Times that add up as the program runs. All but the last two are those of the threads that launch.
 */
enum tally {
    TALLY_CPU,
    TALLY_LAUNCHING,   /* inside launches, while those are slow enough to be timed */
    TALLY_WAITING,     /* inside calls that wait for the GPU */
    TALLY_SAMPLED,     /* inside a sample of those calls */
    TALLY_SAMPLED_CPU, /* on a core during that sample, since a driver may spin or sleep */
    TALLY_OTHERS_WAITING,
    TALLY_THROTTLED, /* held work waiting for the GPU to make room */
    TALLY_COUNT,
};

/* A reading, taken as a launch begins. */
struct mark {
    uint64_t launches; /* before it */
    uint64_t time_ns;
    uint64_t tallies_ns[TALLY_COUNT];
    bool follows_sync; /* so the GPU is not behind the host */
};

struct timing_input {
    const struct mark *marks; /* in order */
    size_t count;
    struct mark last_sync; /* at its return, with no CPU time */
    uint64_t from;         /* the steady state, in launches */
    uint64_t to;
    struct period period;
    uint64_t launch_ns; /* one of those two limits */
};

struct stretch {
    uint64_t launches;
    uint64_t time_ns;
};

/* All zero if too little has run. */
struct timing {
    struct period period;
    struct stretch whole;
    uint64_t host_ns; /* these three add up to the whole */
    uint64_t gpu_ns;
    uint64_t other_ns;
    uint64_t full_queue_ns;                 /* the part of `gpu_ns` that was spent in launches */
    struct stretch windows[TIMING_WINDOWS]; /* so do these */
    size_t window_count;
};

void timing_measure(const struct timing_input *input, struct timing *timing);

/* These give 0 if no step was found. */
uint64_t timing_step_launches(const struct timing *timing);
uint64_t timing_step_ns(const struct timing *timing);
