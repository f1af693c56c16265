/* All that a library call's launches can depend on, as words that compare with memcmp. */
#pragma once

#include "shim/hooks/libraries/rows.h"
#include "shim/report/counters.h"

enum {
    KEY_WORDS = 384
};

struct call_key {
    size_t count;
    uint64_t words[KEY_WORDS];
};

/* Returns LIBRARY_SKIPPED, or else why the call has no key. */
enum library_outcome key_make(struct call_key *key, const struct library_call *call,
                              const uint64_t *args, const void *context);

enum own_memory {
    OWN_PLAIN, /* or none */
    OWN_STREAM_ORDERED,
    OWN_HOST_VISIBLE,
};

/* Memory that a call's work points into, and its key does not, is the library's own. Returns the
 * last of these kinds that there is. Both sizes are in bytes. */
enum own_memory key_find_own_memory(const uint64_t *key, size_t key_size, const void *work,
                                    size_t work_size);
