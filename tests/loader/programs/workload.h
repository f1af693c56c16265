/* How much the client launches, for the tests that count it. */
#pragma once

enum {
    STEPS = 100,
    STEP_LAUNCHES = 12,
    LOOP_LAUNCHES = STEPS * STEP_LAUNCHES
};
