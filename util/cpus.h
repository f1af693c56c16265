/* How much processor the process may use. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The cores in its affinity mask, less the share of the job's other ranks. It rounds down. */
uint64_t cpus_of_this_rank(void);

/* Whether those and the CPU quota leave a core beside each of so many threads of the program. All
 * the ranks on this machine are taken to share the quota. */
bool cpus_can_spare(unsigned threads);
