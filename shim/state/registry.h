/* The process's table of driver allocations. Any thread may call these. */
#pragma once

#include "tracker/memory/allocations.h"

/* Whatever the range overlaps is taken to have been freed. */
void registry_note_alloc(uint64_t base, uint64_t size, enum allocation_kind kind,
                         const void *context);

/* The generation of the newest allocation. Read it before asking the driver to free something. */
uint64_t registry_generation(void);

/* Frees the allocations that start in the range, except any newer than `generation`: another
 * thread may be given the address as soon as the driver has freed it. */
void registry_note_free(uint64_t base, uint64_t size, uint64_t generation);
void registry_note_context_end(const void *context, uint64_t generation);

/* Another process's memory, by a hash of its handle. The driver counts the opens of an IPC handle,
 * so only the last close frees it. */
void registry_note_open(uint64_t base, uint64_t size, uint64_t handle, const void *context);
void registry_note_close(uint64_t address, uint64_t generation);

/* Whether this was during a stream capture, and none has ended since. Hold registry_lock(). */
bool registry_is_in_this_capture(const struct moment *when);
void registry_note_capture_end(void);

/* A graph allocates this range for itself, so whatever was once freed there is forgotten. */
void registry_note_graph_memory(uint64_t base, uint64_t size);

/* Copies out the live allocation that contains `address`. */
bool registry_find_live(uint64_t address, struct allocation *found);

/* The same, but only for an ALLOCATION_DEVICE or ALLOCATION_PITCHED. This and the next are quicker,
 * since they need not catch up with the stream-ordered allocator. */
bool registry_find_plain(uint64_t address, struct allocation *found);

/* Whether `address` is in an ALLOCATION_DEVICE of `context`. */
bool registry_is_device_memory(uint64_t address, const void *context);

/* How many allocations have been freed. It takes no lock. */
uint64_t registry_frees(void);

/* Dates later allocations and frees: this many launches have been made. */
void registry_note_launches(uint64_t launches);

/* The table itself, for many look-ups at once. */
const struct allocations *registry_lock(void);
void registry_unlock(void);
