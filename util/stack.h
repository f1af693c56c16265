/* The calling thread's stack. A coroutine's lies outside it, and its bounds are unknown, so there
 * the answer is no, and nothing is cleared. Both keep errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether these bytes lie in the frames of the callers, and so can be read. */
bool stack_holds(const void *start, size_t size);

/* Zeroes the unused stack below the caller, if the thread has enough of it. Kernels take structs
 * with padding and unused array slots, which hold whatever was there. */
void stack_clear_below(void);
