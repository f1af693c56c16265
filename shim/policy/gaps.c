#include "shim/policy/gaps.h"

#include "util/inlining.h"

enum {
    WINDOW = 8,
    /* Mean gaps. Two limits keep the state, and so the cuts, steady. */
    LONG_ABOVE_NS = 120000,
    SHORT_BELOW_NS = 60000,
    /* One long pause, as for the next batch of data, makes only one window slow. */
    SLOW_WINDOWS = 3,
};

SLOW_PATH static void begin_window(struct gaps *gaps, uint64_t now)
{
    uint64_t limit = gaps->slow_windows == SLOW_WINDOWS ? SHORT_BELOW_NS : LONG_ABOVE_NS;

    if (gaps->ops == WINDOW && now - gaps->began_ns < WINDOW * limit)
        gaps->slow_windows = 0;
    else if (gaps->ops == WINDOW && gaps->slow_windows < SLOW_WINDOWS)
        gaps->slow_windows++;
    gaps->began_ns = now;
    gaps->ops = 0;
}

bool gaps_are_long(struct gaps *gaps, uint64_t (*clock_ns)(void))
{
    if (UNLIKELY(gaps->ops % WINDOW == 0))
        begin_window(gaps, clock_ns());
    gaps->ops++;
    return gaps->slow_windows == SLOW_WINDOWS;
}
