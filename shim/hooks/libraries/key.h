/* All that a library call's launches can depend on, as words that compare with memcmp. */
#pragma once

#include "shim/hooks/libraries/relocation.h"
#include "shim/hooks/libraries/rows.h"
#include "shim/report/counters.h"

enum {
    KEY_WORDS = 384
};

struct call_key {
    size_t count;
    bool is_without_operands;
    /* The words that the library documents as pointers to data, or the first so many. */
    size_t pointer_count;
    uint16_t pointers[MAX_OPERANDS];
    uint64_t words[KEY_WORDS];
};

/* Returns LIBRARY_SKIPPED, or else why the call has no key. */
enum library_outcome key_make(struct call_key *key, const struct library_call *call,
                              const uint64_t *args, const void *context);

/* Makes the key of all calls that differ from this one only in where their operands lie. Those are
 * its pointers to the context's device memory. False if it has none. */
bool key_without_operands(struct call_key *shared, struct operands *operands,
                          const struct call_key *key);
