/* What other paths know of a pointer. Paths share the sites before they part and after they meet
 * again, so a branch need not learn everything anew. */
#pragma once

#include "tracker/steps/paths.h"

struct siblings {
    const struct paths *paths;
    const struct path *path;
    uint32_t index; /* of a site on `path` */
};

/* How many visits to other paths have found the pointer at its origin. A path that was taken only
 * once, and earlier, was set-up and does not count. */
uint64_t siblings_confirmations(struct siblings at, const struct site_pointer *known);

/* The same pointer on a path where it was aligned through warm-up, or NULL. */
const struct site_pointer *siblings_aligned(struct siblings at, const struct past_pointer *now);

/* The same for a pointer into a block, where the other path may have another kernel. Frameworks
 * choose their kernels by alignment, so a view that loses it often starts a new path. */
const struct site_pointer *siblings_aligned_block(struct siblings at,
                                                  const struct allocations *allocations,
                                                  const struct past_pointer *now);
