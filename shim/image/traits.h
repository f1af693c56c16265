/* What the kernels of one image do that a graph would change. */
#pragma once

#include "shim/image/bytes.h"

enum trait {
    TRAIT_DEVICE_LAUNCH = 1 << 0, /* it calls the device runtime */
    TRAIT_GRID_ID = 1 << 1,       /* it reads %gridid */
    TRAIT_TENSOR_MAP = 1 << 2,    /* it uses a TMA descriptor in memory without acquiring it */
    TRAIT_MANAGED = 1 << 3,       /* it may use a __managed__ variable */
    TRAIT_UNREADABLE = 1 << 4,    /* nothing is known of it */
    TRAIT_CALLS = 1 << 5,         /* it calls a function; only until traits_link() */
    TRAIT_DEFERRED = 1 << 6,      /* it uses TMA descriptors, which have not been followed */
};

/* Eight bytes for each kernel: a hash of its name, and its traits. Names that collide share their
 * traits, which errs on the safe side. All zero at first. */
struct traits {
    uint64_t *rows;
    size_t count;
    size_t capacity;
    /* Following one kernel's descriptors takes as long as reading thirty, and a program uses few of
     * a library's. So a scan may leave that undone for the kernels of these groups. */
    uint64_t deferred_groups;
};

/* The one bit that stands for a kernel's group, which its name decides. */
uint64_t traits_group(struct bytes name);

/* Returns false if there is no memory. */
bool traits_add(struct traits *traits, struct bytes name, unsigned found);

/* Gives `of_functions` to each kernel from row `first` on that calls any. A call may go through a
 * pointer, so a caller answers for every function of its module. */
void traits_link(struct traits *traits, size_t first, unsigned of_functions);

/* The traits of a function that a module leaves for the driver to supply. */
unsigned traits_of_import(struct bytes name);

/* TRAIT_UNREADABLE for a name that was never added. */
unsigned traits_find(const struct traits *traits, const char *name);

void traits_free(struct traits *traits);
