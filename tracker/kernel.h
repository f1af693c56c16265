/* What a kernel is called and how its arguments are laid out. */
#pragma once

#include <stdint.h>

enum {
    KERNEL_MAX_ARGS_SIZE = 32764
};

struct kernel_param {
    uint32_t offset;
    uint32_t size;
};

/* Immutable and never freed, so its address identifies the kernel, also across a reload. */
struct kernel {
    const char *name; /* as the driver spells it, usually mangled */
    const struct kernel_param *params;
    uint32_t param_count;
    uint32_t args_size; /* the end of the last parameter */
};
