/* Learns which pointers of a path are static, and finds those that break the pattern. */
#pragma once

#include "tracker/steps/paths.h"

enum cause {
    CAUSE_MISALIGNED,
    CAUSE_FREED,
    CAUSE_REALLOCATED,
    CAUSE_MOVED
};

struct pointer_state {
    uint64_t address;
    struct allocation allocation; /* as it was at the launch; generation 0 if it is forgotten */
};

struct mismatch {
    const struct kernel *kernel;
    struct word_place place;
    uint64_t step;
    uint32_t site; /* the launch's place in its step */
    uint64_t name; /* with the kernel and place, this is the same on every path */
    struct pointer_state old;
    struct pointer_state new;
    enum cause cause;
    bool copied;
};

struct pointer_rules {
    uint32_t alignment;
    uint32_t warmup; /* visits that must confirm what the first one recorded */
};

/* One step's run along a path. */
struct visit {
    struct path *path;
    const struct step *step;
    uint32_t length; /* less than the path's if the step was cut short */
    const struct launch_history *history;
    const struct paths *paths;
    const struct loops *loops;
    const struct allocations *allocations;
    struct pointer_rules rules;
    void (*on_mismatch)(void *context, const struct mismatch *mismatch);
    void *context;
};

void pointers_visit(const struct visit *visit);
