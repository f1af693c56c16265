/* Asks the kernel whether memory can be read, so that a bad address is an answer and not a signal.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* It makes a system call for each 4 KiB, and keeps errno. */
bool memory_is_readable(const void *start, size_t size);
