/* The library calls that this thread has made more than once. No other thread sees them, but all
 * share one budget. */
#pragma once

#include "shim/hooks/libraries/key.h"
#include "shim/hooks/libraries/recording.h"
#include "util/table.h"

struct known_call {
    UT_hash_handle hh;
    bool was_used; /* since eviction last looked */
    struct recording recording;
    struct relocation *relocation; /* NULL unless the key is without its operands */

    /* The rest starts as zeros, and is skip.c's. */
    enum library_outcome last_outcome;
    bool has_pool_memory; /* of the library's own */
    uint64_t epoch;
    uint64_t skips;
    uint32_t skips_left, skips_per_check; /* 0 until the recording is confirmed */
    uint32_t rest_left, rest;

    uint64_t key[];
};

/* NULL, with the reason, if the call is new or there is no room for it. Other calls may be evicted.
 */
struct known_call *call_cache_find(const struct call_key *key, enum library_outcome *why_not);

/* Replaces the call's recording, and takes over the new one's memory. If there is no room, the call
 * is left with none and the result is false. */
bool call_cache_store(struct known_call *known, struct recording recording);
