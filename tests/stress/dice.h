/* Random choices that depend on nothing but a seed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

struct dice {
    uint64_t state;
};

/* SplitMix64. C leaves the order of operands open, so roll at most once in an expression. */
static inline uint32_t roll(struct dice *dice)
{
    uint64_t bits = dice->state += 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return (uint32_t)(bits >> 32);
}

static inline uint32_t below(struct dice *dice, uint32_t limit)
{
    return roll(dice) % limit;
}

static inline bool one_in(struct dice *dice, uint32_t chances)
{
    return below(dice, chances) == 0;
}

#define PICK_FROM(dice, array) ((array)[below(dice, LENGTH(array))])
#define PICK(dice, ...) PICK_FROM(dice, ((const uint32_t[]){__VA_ARGS__}))
