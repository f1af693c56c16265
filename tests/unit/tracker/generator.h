/* Makes up a program with a known step and at most one planted change, and runs it. */
#pragma once

#include "tests/unit/tracker/program.h"

enum shape {
    SHAPE_FLAT,
    SHAPE_LAYERS,
    SHAPE_ONLY_LAYERS,
    SHAPE_NESTED,       /* layers, each with a loop of its own */
    SHAPE_ITERATIONS,   /* inner loops that repeat their pointers too */
    SHAPE_ACCUMULATION, /* several passes through the layers, then an update */
    SHAPE_PERIODIC_BRANCH,
    SHAPE_RANDOM_BRANCH,
    SHAPE_PHASES, /* training and evaluation in turn */
    SHAPE_COUNT
};

enum waits {
    WAITS_NEVER,
    WAITS_EACH_STEP,
    WAITS_TWICE,
    WAITS_EACH_LAYER,
    WAITS_COUNT
};

struct truth {
    enum shape shape;
    enum waits waits;
    uint32_t steps;
    uint32_t step_length;
    uint32_t other_length; /* of a step that takes the branch, or evaluates */
    uint32_t inner_length; /* of an inner loop that repeats its pointers, or 0 */

    bool has_change;
    enum cause cause;
    uint32_t change_step;
    const struct kernel *kernel;
    struct word_place place;
    uint64_t old_address;
    uint32_t changed_launches;
};

/* Call between program_start() and program_stop(). */
struct truth run_generated(enum shape shape, uint64_t seed);
