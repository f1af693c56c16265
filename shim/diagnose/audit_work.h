/* The pointers in one node of a graph of the program's. */
#pragma once

#include "tracker/memory/allocation.h"
#include "tracker/words.h"

/* Enough to recognise an allocation, and to report it after the registry has dropped it. */
struct audit_target {
    uint64_t generation;
    uint64_t base;
    uint64_t size;
    uint64_t handle;
    enum allocation_kind kind;
};

struct audit_pointer {
    uint64_t address;
    struct word_place place;
    struct audit_target target; /* zero until the pointer is bound */
};

/* What a node does. A copy or a memset is treated as a kernel of that name. */
struct audit_work {
    const struct kernel *kernel;
    struct audit_pointer *pointers; /* the caller frees them */
    uint32_t pointer_count;
};
