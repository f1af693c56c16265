/* A make-believe program that runs under a tracker, one to a test. */
#pragma once

#include "tracker/steps/tracker.h"

enum {
    KERNEL_COUNT = 64,
    WORD_COUNT = 4,
    MAX_SEEN = 4096,
    BUFFER_SIZE = 4096
};

/* Kernels below this take WORD_COUNT pointers; the rest take one struct of as many words. */
enum {
    FIRST_STRUCT_KERNEL = 48
};

struct program {
    struct allocations allocations;
    struct tracker *tracker;
    struct kernel kernels[KERNEL_COUNT];
    uint64_t seed;
    uint64_t draws;
    uint64_t next_address;
    uint64_t copied_base; /* of an allocation that counts as re-aligned by copy, or 0 */

    struct mismatch mismatches[MAX_SEEN];
    uint32_t mismatch_count;
    uint32_t step_length; /* of the last step found */
    uint32_t steps_found;
};

extern struct program program;

void program_start(void);
void program_stop(void);

uint64_t allocate(uint64_t size);
void allocate_at(uint64_t base, uint64_t size);
void release(uint64_t base);

#define launch(kernel, ...) launch_words(kernel, (uint64_t[WORD_COUNT]){__VA_ARGS__})
void launch_words(int kernel, const uint64_t words[WORD_COUNT]);
void wait_for_gpu(void);
void finish(void);

/* Seeded, and the same on every run. */
uint32_t random_below(uint32_t bound);
