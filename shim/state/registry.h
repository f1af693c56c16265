/* The process's tables of driver allocations and of blocks. Any thread may call these. */
#pragma once

#include "tracker/memory/block_log.h"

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

/* A pool has handed out a block, or taken one back. `has_graph_pool` is as in cgshim.h. */
void registry_note_block(uint64_t base, uint64_t size, enum pool_name pool, bool has_graph_pool);
void registry_note_block_free(uint64_t base);

/* The quick way for PyTorch, under its lock for that device. If it returns false, call one of those
 * two instead, and then open the log. */
bool registry_log_block(unsigned device, struct block_change change);
void registry_open_log(unsigned device);

/* The caller is about to wait for the GPU. Logged blocks are entered now, and not when their log
 * fills, which would hold up a launch. */
void registry_use_idle_time(void);

/* The observer hands back a change that it was given. */
void registry_enter_block(struct block_change change, enum pool_name pool, struct moment when);

/* For one that was handed out at some earlier time, outside any capture. */
void registry_note_earlier_block(uint64_t base, uint64_t size, enum pool_name pool);

/* How many blocks each pool has handed out. */
void registry_count_blocks(uint64_t counts[POOL_NAMES]);
bool registry_has_blocks(void);

/* Numbers the stream capture that is under way, or is 0. */
uint32_t registry_capture(void);

/* A graph points at `address`, so the frees of its allocation and its block count from now on. Hold
 * registry_lock(). */
void registry_watch(uint64_t address, uint32_t given_in_capture);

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

/* How many times the program has freed memory of any kind. It takes no lock. */
uint64_t registry_frees(void);

/* How many watched allocations and blocks have been freed. With no observer it takes no lock. */
uint64_t registry_watched_frees(void);

/* Dates later allocations and frees: this many launches have been made. Hold registry_lock(). */
void registry_note_launches(uint64_t launches);

/* The table itself, for many look-ups at once. It leads to the blocks too. */
const struct allocations *registry_lock(void);
void registry_unlock(void);
