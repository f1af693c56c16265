/* Where the address of a TMA descriptor came from, for the readers of SASS and of PTX.
 *
 * The GPU caches descriptors, and a graph does not drop that cache between its nodes. So a use is
 * sound only if the descriptor is one of the kernel's own arguments, or if the kernel acquires that
 * same address with a tensormap fence. Both readers follow each register to an origin: equal
 * origins mean equal values, and whatever cannot be followed counts as unsound. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/hash.h"

typedef int32_t origin;

enum {
    ORIGIN_NONE,     /* no path has reached it yet */
    ORIGIN_NULL,     /* zero or never written: no descriptor, so in a merge it gives way */
    ORIGIN_MIXED,    /* it differs between paths */
    ORIGIN_ARGUMENT, /* an address within the kernel's arguments */
};

/* Names any other value, by what made it. */
static inline origin origin_named(uint64_t kind, uint64_t detail)
{
    return (origin)(hash_mix(hash_mix(1, kind), detail) >> 34 | 1U << 30);
}

static inline origin origin_merge(origin a, origin b)
{
    origin higher = a > b ? a : b;

    /* With no branch, the compiler merges several registers at once. */
    return ((a <= ORIGIN_NULL) | (b <= ORIGIN_NULL) | (a == b)) ? higher : ORIGIN_MIXED;
}

enum {
    MAX_ORIGINS = 64
};

struct origin_set {
    unsigned count; /* over MAX_ORIGINS once it has overflowed */
    origin members[MAX_ORIGINS];
};

static inline bool origin_set_has(const struct origin_set *set, origin member)
{
    for (unsigned i = 0; i < set->count && i < MAX_ORIGINS; i++)
        if (set->members[i] == member)
            return true;
    return false;
}

static inline void origin_set_add(struct origin_set *set, origin member)
{
    if (!origin_set_has(set, member) && set->count++ < MAX_ORIGINS)
        set->members[set->count - 1] = member;
}

/* The descriptors of one function. */
struct descriptors {
    struct origin_set used;
    struct origin_set acquired;
};

static inline bool descriptors_are_sound(const struct descriptors *descriptors)
{
    if (descriptors->used.count > MAX_ORIGINS)
        return false;
    for (unsigned i = 0; i < descriptors->used.count; i++) {
        origin used = descriptors->used.members[i];

        if (used != ORIGIN_ARGUMENT &&
            (used < ORIGIN_ARGUMENT || !origin_set_has(&descriptors->acquired, used)))
            return false;
    }
    return true;
}
