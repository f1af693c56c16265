/* Time stamps for the way of a launch.
 *
 * The clock waits for every earlier instruction, and the processor's tick counter does not. Its
 * rate is unknown and cores may disagree on it, so a stamp only says where between two readings of
 * the clock something happened. */
#pragma once

#include "util/arch.h"
#include "util/clock.h"

struct reading {
    uint64_t ns;
    uint64_t ticks;
};

static inline uint64_t ticks_now(void)
{
    return arch_ticks();
}

/* In this order, an interruption between the two makes stamps seem older, never newer. */
static inline struct reading ticks_read(void)
{
    uint64_t ns = clock_ns();

    return (struct reading){ns, ticks_now()};
}

/* The time of a stamp taken between two readings. Whatever the stamp, it lies between theirs. */
static inline uint64_t ticks_to_ns(uint64_t stamp, struct reading before, struct reading after)
{
    if (stamp <= before.ticks)
        return before.ns;
    if (stamp >= after.ticks)
        return after.ns;

    double share_since = (double)(after.ticks - stamp) / (double)(after.ticks - before.ticks);

    return after.ns - (uint64_t)(share_since * (double)(after.ns - before.ns));
}
