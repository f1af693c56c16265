/* The calling thread's stack. A coroutine's lies outside it, and its bounds are unknown, so there
 * the answer is no, and nothing is cleared. Both keep errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether these bytes lie in the frames of the callers, and so can be read. */
bool stack_holds(const void *start, size_t size);

enum {
    STACK_OF_A_CALL = 16 << 10,
    STACK_OF_A_LAUNCH = 64 << 10, /* with the largest arguments */
};

/* Zeroes this much of the unused stack below the caller, or what the thread can spare. Kernels take
 * structs with padding and unused array slots, which hold whatever was there. */
void stack_clear_below(size_t size);
