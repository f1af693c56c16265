/* The tracker as a whole: launches go in, and the step and its mismatches come out.
 *
 *     history -> loops -> choice -> steps -> paths -> pointers
 *
 * It is not thread-safe, and every call takes the same table of allocations.
 */
#pragma once

#include "tracker/steps/pointers.h"

struct tracker_listener {
    void (*step_found)(const struct step *step);
    /* Called every time it happens, not only the first. */
    void (*mismatch)(const struct mismatch *mismatch);
};

struct tracker {
    struct pointer_rules rules;
    struct tracker_listener listener;
    struct launch_history history;
    struct steps steps;
    struct paths paths;
    uint64_t judged;   /* the end of the latest step */
    uint64_t reported; /* the end of the latest launch with a mismatch */
    uint64_t reported_before_recut;
    const struct loop *announced;          /* the latest to be */
    const struct allocations *allocations; /* during a call */
    const struct step *step;               /* while it is being judged */
};

/* NULL if there is no memory. */
struct tracker *tracker_create(struct pointer_rules rules, struct tracker_listener listener);
void tracker_destroy(struct tracker *tracker);

void tracker_launch(struct tracker *tracker, const struct allocations *allocations,
                    const struct tracked_launch *launch);

/* The program has waited for the GPU. */
void tracker_wait(struct tracker *tracker, const struct allocations *allocations);

/* Judges whatever is left. */
void tracker_finish(struct tracker *tracker, const struct allocations *allocations);

/* The latest step of the usual length, or NULL while no step has been announced. */
const struct step *tracker_latest_step(const struct tracker *tracker);
