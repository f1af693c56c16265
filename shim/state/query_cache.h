/* Remembers the answers to questions that libraries put to the driver over and over.
 *
 * Whatever could change one of them advances the epoch of bypass.h: an unload, a capture, a
 * fault, the end of a stream or a context. An answer counts only within its own epoch, and while
 * there is no bypass. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct question {
    const void *asked; /* tells one kind of question from another */
    const void *context;
    const void *subject;
    uint64_t detail;
    uint64_t changes; /* settings_changes(), if the answer depends on a kernel's attributes */
    uint64_t epoch;   /* filled in by query_cache_recall() */
};

bool query_cache_is_usable(void);
bool query_cache_recall(struct question *question, uint64_t *answer);
void query_cache_keep(const struct question *question, uint64_t answer);
