/* Decides which loop is the program's step. */
#pragma once

#include "tracker/steps/loops.h"

enum occasion {
    AFTER_LAUNCHES,
    AFTER_WAIT,
    AT_EXIT
};

/* What has been decided so far. The members mean the same as in struct steps. */
struct choice {
    struct loops *loops;
    const struct loop *chosen;
    const struct loop *current;
    const struct loop *main;
    uint64_t cursor;
};

/* The loop to follow from now on, or NULL if nothing is to change yet. */
struct loop *choice_of_step(const struct choice *choice, const struct launch_history *history,
                            enum occasion occasion);

/* Whether a loop looks like the step of another phase of the program, such as evaluation. */
bool choice_is_phase(const struct loop *loop, const struct launch_history *history,
                     const struct loop *chosen);
