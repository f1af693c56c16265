/* Tells quickly whether an address lies in plain device memory.
 *
 * A walk down the tree of allocations misses the cache at every level. A framework's allocations
 * are whole pages, so a bit for each page that has been asked about spares the walk. */
#pragma once

#include "tracker/memory/allocations.h"

enum {
    PAGE_BYTES = 2 << 20,
    PAGES_PER_GROUP = 64,
    PAGE_GROUPS = 256,
};

struct page_group {
    uint64_t number;
    const void *context;
    uint64_t frees; /* the table's; any later free makes the group void */
    uint64_t known; /* a bit for each page that is all device memory of that context */
};

/* All zero at first. It serves one table of allocations. */
struct pages {
    struct page_group groups[PAGE_GROUPS];
};

/* Whether `address` is in a live ALLOCATION_DEVICE of `context`. */
bool pages_is_device_memory(struct pages *pages, const struct allocations *table, uint64_t address,
                            const void *context);
