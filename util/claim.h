/* Fetches the next lines of a buffer ahead of its writer. The reader's core had them last, and a
 * store that has to wait for one holds up the program's next lock. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>

#include "util/spin.h"

enum {
    /* Two launches with the 4 KiB of arguments that libraries often pass. */
    CLAIM_AHEAD = 8 << 10,
    /* A core has about this many misses under way, and stalls at one more. So what a large entry
     * has used up is made good over the next few. */
    CLAIM_AT_ONCE = 12 * CACHE_LINE,
};

/* Positions wrap round at `size`. Returns the new value of `claimed`, which begins as 0. */
static inline uint64_t claim_ahead(const unsigned char *buffer, size_t size, uint64_t written,
                                   uint64_t claimed)
{
    uint64_t at = MAX(claimed, written);

    for (uint64_t end = MIN(written + CLAIM_AHEAD, at + CLAIM_AT_ONCE); at < end; at += CACHE_LINE)
        arch_claim_line(buffer + at % size);
    return at;
}
