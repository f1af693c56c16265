/* Device code as the simulator has it: C functions, found by name whatever image was loaded. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct launch_shape {
    unsigned grid[3], block[3], cluster[3];
    unsigned shared_bytes;
    int carveout, cache_config; /* a kernel can see them here, so that tests notice a wrong one */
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

/* PTX that names every kernel, with an empty body. */
__attribute__((visibility("default"))) const char *sim_stand_in_image(void);

/* Ends the running kernel with a fault unless the device could make this access. */
void kernel_uses(const void *address, size_t bytes, size_t alignment);

/* Lets other threads run for a moment, and returns the time in nanoseconds. */
uint64_t kernel_pause(void);

/* These differ in a graph, as edges.h says. There a grid's number repeats at each launch, a late
 * store and a store to host memory land after the last node, and a descriptor stays cached. */
uint64_t kernel_grid_id(void);
void kernel_store_late(uint32_t *word, uint32_t value);
void kernel_store_plain(uint32_t *word, uint32_t value);
uint32_t kernel_load_through(const void *map, bool acquires);

static inline uint64_t volume(const unsigned extent[3])
{
    return (uint64_t)extent[0] * extent[1] * extent[2];
}
