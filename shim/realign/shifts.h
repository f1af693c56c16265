/* Plans CGSHIM_REALIGN=copy: which blocks or allocations a launch must run on shifted copies of. */
#pragma once

#include "tracker/kernel.h"
#include "tracker/memory/allocations.h"

enum {
    MAX_SHIFTS = 16
};

/* The copy lies `offset` bytes past an aligned address. */
struct shift {
    uint64_t base;
    uint64_t size;
    uint32_t offset;
    uint32_t arg;      /* the one that asked for it */
    bool includes_end; /* no other allocation starts where this one ends */
};

/* Why an argument that lost its alignment stays where it is. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_NOT_PLAIN,
    OBSTACLE_TOO_LARGE,
    OBSTACLE_INNER_POINTER,
    OBSTACLE_OTHER_ALIGNMENT,
    OBSTACLE_TOO_MANY,
};

struct shift_plan {
    uint32_t count;
    struct shift shifts[MAX_SHIFTS];
    enum obstacle obstacle; /* the first one met */
    uint32_t obstructed_arg;
};

struct shift_rules {
    uint32_t align;
    uint64_t max_bytes;
    const void *context;
    bool (*find_live)(uint64_t address, struct allocation *found);
};

struct launch_args {
    const struct kernel *kernel;
    unsigned char *bytes;
    uint32_t size;
};

/* `history` has one byte for each parameter of the kernel, zero at first, and is kept up to date.
 */
void shifts_plan(struct shift_plan *plan, const struct launch_args *args, uint8_t *history,
                 const struct shift_rules *rules);

/* Points every whole argument that lies in the shifted allocation at its copy. */
void shifts_apply(const struct shift *shift, uint64_t copy, const struct launch_args *args);
