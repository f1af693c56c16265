/* What stands in the way of capturing a step by hand: its syncs, its uploads and the inputs that
 * move, each with the line that it comes from. The caller keeps threads apart. */
#pragma once

#include "tracker/steps/tracker.h"

enum {
    OBSTACLES_CALLS_KEPT = 1 << 14,
    OBSTACLES_MAX_LISTED = 96,
    OBSTACLES_MAX_INPUTS = 1024,
};

struct step_obstacle {
    enum {
        STEP_SYNC,
        STEP_UPLOAD,
        STEP_INPUT,
    } kind;
    const char *call; /* of a sync */
    const struct backtrace *stack;
    uint64_t launches_before;
    uint64_t bytes;
    uint64_t target; /* of an upload */
    uint32_t count;
    bool is_inside; /* the step has launches on both sides of it */
};

/* All zero at first. */
struct obstacles {
    struct step_obstacle calls[OBSTACLES_CALLS_KEPT]; /* a ring of the latest syncs and uploads */
    uint64_t call_count;

    /* The rest is for the step that is being described. */
    struct step_obstacle listed[OBSTACLES_MAX_LISTED];
    uint32_t listed_count;
    uint32_t omitted;
    uint64_t inputs[OBSTACLES_MAX_INPUTS]; /* their generations */
    uint32_t input_count;
    uint64_t unreported_pointers;
};

void obstacles_add_call(struct obstacles *obstacles, struct step_obstacle call);

/* Writes a step_obstacles event, unless the step has left the history. */
void obstacles_write_step(struct obstacles *obstacles, const struct tracker *tracker,
                          const struct allocations *allocations, const struct step *step);
