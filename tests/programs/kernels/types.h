/* The argument types that the test kernels share with the programs that launch them. */
#pragma once

#include <stdint.h>

/* Loaded and stored 16 bytes at a time. */
struct __attribute__((aligned(16))) quad {
    uint32_t lanes[4];
};

/* Has padding after `tag`, after `salt` and at its end. */
struct padded {
    uint8_t tag;
    uint32_t *data;
    uint16_t salt;
    const uint32_t *input;
    uint32_t count;
};

/* Sized and aligned as a tensor map is. */
struct __attribute__((aligned(128))) descriptor {
    uint32_t words[32];
};

/* With a pointer and a count, these make the 32,764 bytes that a launch can carry. */
enum {
    HUGE_WORDS = 8188
};
struct huge {
    uint32_t words[HUGE_WORDS];
};

/* A kernel that waits gives up after this long. */
#define SPIN_LIMIT_NS 8000000000ULL
