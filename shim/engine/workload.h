/* Measures whether sending batches is work enough for a core of its own.
 *
 * A polling thread is not free even on a spare core: it may share one with the program's threads
 * behind a hypervisor's back, and it changes where they are scheduled. When graphs need few
 * patches, the callers lose less by sending them themselves. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* With the baton: sending `ops` operations took from `began_ns` to `ended_ns`. */
void workload_note_batch(uint32_t ops, uint64_t began_ns, uint64_t ended_ns);

bool workload_is_worth_a_core(void);
