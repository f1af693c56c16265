/* The CPU time of a set of threads. The process's own would include pollers, ours and the driver's.
 */
#pragma once

#include <stdint.h>

/* Adds the calling thread to the set, if there is room. It leaves by ending. */
void thread_times_add_caller(void);

/* What they have used since the last call. The caller keeps threads apart. */
uint64_t thread_times_since_last_ns(void);

uint64_t thread_times_own_ns(void);
