/* Stream-ordered frees that the driver has not been told of. The stream's next allocation of the
 * same size from the same pool takes the memory over, and the driver hears of neither. */
#pragma once

#include "shim/queue/ring.h"

enum {
    MOST_HELD_FREES = 1024
};

struct held_free {
    uint64_t size;
    CUmemoryPool pool; /* NULL for the device's current one */
    CUdeviceptr address;
    uint8_t slot;
    bool outlasts_waits; /* its pool would not give the memory back at a sync either */
};

/* All zero is empty. */
struct held_frees {
    uint64_t bytes;
    uint64_t returnable_bytes; /* of those that do not outlast waits */
    uint64_t growth;           /* the most that they have added to their pools since a release */
    bool are_overdue;  /* some have been kept past a sync at which their pool would have shrunk */
    atomic_uint count; /* it may be read with no lock */
    struct held_free entries[MOST_HELD_FREES]; /* in order */
};

static inline bool held_frees_are_empty(const struct held_frees *frees)
{
    return atomic_load_explicit(&frees->count, memory_order_relaxed) == 0;
}

/* Returns false if there are too many, or they would come to more than `most_bytes`. */
bool held_frees_add(struct held_frees *frees, const struct held_free *entry, uint64_t most_bytes);

/* Removes one with the size, pool and slot of `wanted`, and copies it there. The lowest address
 * goes first, so that each step of a loop gets the same addresses. */
bool held_frees_take(struct held_frees *frees, struct held_free *wanted);

/* For an allocation that none has served. Returns whether they should be released first. A pool
 * that shrinks at each sync would pay each time for growing past them. */
bool held_frees_note_miss(struct held_frees *frees, uint64_t size);

bool held_frees_are_on(const struct held_frees *frees, unsigned slot);

/* At a sync. Returns whether they are so small that all of them are kept past it. */
bool held_frees_keep_if_small(struct held_frees *frees);

/* Turns all of them into operations of the ring, each a batch of its own, or all that do not
 * outlast waits. The ring had room when the last was added, and has no open batch. */
void held_frees_release(struct held_frees *frees, struct ring *ring, bool is_for_wait);
