/* The calling thread's stack. A coroutine's lies outside it, and its bounds are unknown, so there
 * both answers are negative. Both keep errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether these bytes lie in the frames of the callers, and so can be read. */
bool stack_holds(const void *start, size_t size);

/* Whether this many bytes are unused below the caller. */
bool stack_has_room(size_t size);
