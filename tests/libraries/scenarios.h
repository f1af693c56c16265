/* How much the scenarios do, for the tests' sums. */
#pragma once

enum {
    REPEATS = 40, /* of one call, between two changes */
    CALLS_PER_STEP = 10,
    THREADS = 4,
    TEAMS = 10,
    LARGE_STEP = 4000, /* calls, which is too many for 1 MiB */
    SMALL_STEP = 1000,
    NEVER_REPEATED = 80000,
    BRIEF_REPEATS = 5,
    LONG_LOOP = 6000,     /* distinct calls, which is more than the first credit */
    UNTIL_BACKOFF = 9000, /* distinct calls, which is enough to begin a back-off */
    LONGER_THAN_BACKOFF = 270000,
    MOVING_PHASES = 8,
    MOVES = 1500, /* in each */
    MOVED_BITS = 9,
    FAR_AWAY = 1 << 20,
    BATCH_NORMS = 7,
    CALLS_PER_PASS = 7, /* of torch_step */
};
