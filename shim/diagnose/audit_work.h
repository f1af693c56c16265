/* The pointers in one node of a graph of the program's. */
#pragma once

#include "tracker/memory/allocation.h"
#include "tracker/words.h"

/* Enough to recognise an allocation or a block, and to report it after the registry has dropped it.
 * Generation 0 stands for none. */
struct audit_target {
    uint64_t generation;
    uint64_t base;
    uint64_t size;
    uint64_t handle;
    enum allocation_kind kind;
    enum pool_name pool;
};

/* What an address meant when the program gave it. */
struct audit_meaning {
    struct audit_target allocation;
    struct audit_target block;
    uint64_t pageable_digest; /* of what a copy's pageable source held */
    const struct backtrace *given_at;
    bool is_pageable;
    bool is_pooled;       /* a pool reports on this memory, even if the block is not checked */
    bool is_from_capture; /* the block was allocated during one */
    bool in_graph_pool;
    bool may_be_leftover; /* it was captured from a stack that had not been cleared */
};

struct audit_pointer {
    uint64_t address;
    uint64_t source_bytes; /* if a copy reads from it */
    struct word_place place;
    bool is_sure;                 /* it cannot be padding: its argument has nothing but pointers */
    struct audit_meaning meaning; /* zero until the pointer is bound */
};

/* What a node does. A copy or a memset is treated as a kernel of that name. */
struct audit_work {
    const struct kernel *kernel;
    struct audit_pointer *pointers; /* the caller frees them */
    uint32_t pointer_count;
};

static inline struct audit_target audit_target_of(const struct allocation *allocation)
{
    return (struct audit_target){allocation->generation, allocation->base, allocation->size,
                                 allocation->handle,     allocation->kind, allocation->pool};
}
