/* How much processor the process may use. */
#pragma once

#include <stdbool.h>

/* Whether the affinity mask and the CPU quota leave a core beside each of so many threads of the
 * program, in each of the ranks that share them. */
bool cpus_can_spare(unsigned threads);
