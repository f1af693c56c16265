/* One driver allocation, or one block that a pool has cut from those. A reused address is a new
 * allocation, with a new generation. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum allocation_kind {
    ALLOCATION_DEVICE,
    ALLOCATION_PITCHED,
    ALLOCATION_MANAGED,
    ALLOCATION_PINNED,
    ALLOCATION_REGISTERED,
    ALLOCATION_POOL,     /* stream-ordered */
    ALLOCATION_MAPPED,   /* one cuMemMap */
    ALLOCATION_IMPORTED, /* another process's memory */
    ALLOCATION_BLOCK,
};

/* Who handed out a block. */
enum pool_name {
    POOL_PYTORCH,
    POOL_CUPY,
    POOL_PROGRAM, /* through cgshim.h */
    POOL_NAMES,
};

struct backtrace;

/* When, and by whom, an allocation was made or freed. */
struct moment {
    uint64_t time_ns; /* 0 if it has not happened, has been forgotten, or was not timed */
    uint64_t launch;  /* how many launches came before it */
    const struct backtrace *backtrace;
    uint32_t thread;
    uint32_t capture; /* numbers the stream capture that was under way, or is 0 */
};

struct allocation {
    uint64_t base;
    uint64_t size;
    uint64_t generation; /* counts allocations from 1, process-wide */
    const void *context; /* the context whose end frees it, or NULL */
    uint64_t handle;     /* a hash of what imported memory was opened by, or 0 */
    uint32_t reopened;   /* IPC opens, beyond the first, that have not been closed */
    enum allocation_kind kind;
    enum pool_name pool; /* of a block */
    bool live;
    bool in_graph_pool; /* a block whose memory only captures can be given after its free */
    bool is_watched;    /* a graph of the program's points into it */
    bool is_handed_on;  /* by the capture that allocated it, to a later one */
    bool is_split;      /* a block that was not freed: another pool has cut blocks from it */
    struct moment allocated;
    struct moment freed;
};

/* Whether graphs are meant to go on using a block after its free, as their own scratch memory. */
static inline bool allocation_is_scratch(const struct allocation *block)
{
    return block->in_graph_pool && (block->freed.capture != 0 || block->is_handed_on);
}
