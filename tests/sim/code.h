/* Device code as the simulator has it: C functions, found by name whatever image was loaded. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct launch_shape {
    unsigned grid[3], block[3], cluster[3];
    unsigned shared_bytes;
};

/* What a running kernel knows. */
struct launch {
    struct launch_shape shape;
    char *variables; /* its module's */
};

struct parameter {
    size_t offset, size;
};

struct kernel_code {
    const char *name;
    void (*run)(const struct launch *launch, const void *arguments); /* the whole grid */
    const struct parameter *parameters;
    size_t parameter_count;
    struct kernel_code *next;
};

struct variable {
    const char *name;
    size_t size, offset;
    struct variable *next;
};

void code_add_kernel(struct kernel_code *code);
void code_add_variable(struct variable *variable);

const struct kernel_code *code_find_kernel(const char *name);
const struct variable *code_find_variable(const char *name);
size_t code_variable_bytes(void);
size_t code_argument_bytes(const struct kernel_code *code);

/* Ends the running kernel with a fault unless the device could make this access. */
void kernel_uses(const void *address, size_t bytes, size_t alignment);

/* Lets other threads run for a moment, and returns the time in nanoseconds. */
uint64_t kernel_pause(void);

static inline uint64_t volume(const unsigned extent[3])
{
    return (uint64_t)extent[0] * extent[1] * extent[2];
}
